import type { MemberStatus } from '../core/model/status.ts';
import type { SettingsProgress } from '../adapters/formats/group-settings.ts';

/** What `/status` tells beyond the core's own status. */
export interface LocalStatus extends MemberStatus {
  readonly maintenance?: boolean;
  readonly redisSettings?: SettingsProgress | null;
}

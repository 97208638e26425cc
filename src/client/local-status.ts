import type { MemberStatus } from '../core/model/status.ts';
import type { SettingsProgress } from '../adapters/formats/group-settings.ts';

/** The core's status, with the fields that the agent and its features add to `/status`. */
export interface LocalStatus extends MemberStatus {
  readonly maintenance?: boolean;
  readonly redisSettings?: SettingsProgress | null;
}

/** The variables that a user's command gets. */
import { formatAddress } from '../../../base/address.ts';
import { fields, type Settings } from '../../../config/schema.ts';
import type { Environment } from '../../../config/setting.ts';

/** What hooks are told about this member and its group. */
export interface HookState {
  readonly role: string;
  /** A fenced primary keeps its role, so only this says whether the member takes writes. */
  readonly writable: boolean;
  readonly primary: { readonly name: string; readonly host: string; readonly port: number } | null;
  readonly epoch: number;
  readonly reason: string;
}

/**
 * These settings are passed on as variables, however they were set, so that `redis-autopilot status` in a hook finds
 * this member and its group.
 */
const PASSED_ON = ['store', 'group', 'namespace', 'name', 'dataDir', 'bind', 'redisPort', 'httpPort'] as const;

export function settingVariables(settings: Settings): Environment {
  const set = PASSED_ON.filter((field) => settings[field] !== undefined);
  return Object.fromEntries(set.map((field) => [fields[field].variable, String(settings[field])]));
}

/**
 * No setting may ever have one of these names. An unknown value is empty rather than unset, but WRITABLE is then false.
 */
export function changeVariables(state: HookState | null, previousRole: string): Environment {
  const primary = state?.primary;
  return {
    AUTOPILOT_ROLE: state?.role ?? '',
    AUTOPILOT_WRITABLE: String(state?.writable ?? false),
    AUTOPILOT_PREVIOUS_ROLE: previousRole,
    AUTOPILOT_PRIMARY_NAME: primary?.name ?? '',
    AUTOPILOT_PRIMARY_HOST: primary?.host ?? '',
    AUTOPILOT_PRIMARY_PORT: String(primary?.port ?? ''),
    AUTOPILOT_PRIMARY_ADDRESS: primary ? formatAddress(primary.host, primary.port) : '',
    AUTOPILOT_EPOCH: String(state?.epoch ?? ''),
    AUTOPILOT_REASON: state?.reason ?? '',
  };
}

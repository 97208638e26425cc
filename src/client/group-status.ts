import { existsSync } from 'node:fs';
import type { LocalStatus } from './local-status.ts';
import { requireRecord } from './record.ts';
import { formatAddress, localHost } from '../base/address.ts';
import { asUserError } from '../base/errors.ts';
import { confirmationsOf, entryOf, type GroupRecord, type MemberEntry } from '../core/model/record.ts';
import type { Endpoint } from '../core/model/redis.ts';
import { isWarning, type MemberSummary, type ReportedRole, type Trouble } from '../core/model/status.ts';
import { agentDir } from '../adapters/data-dir/paths.ts';
import { getStatus } from '../adapters/http/get.ts';
import type { AgentStatus } from '../adapters/http/routes.ts';
import type { Settings } from '../config/schema.ts';
import type { Store } from '../adapters/store/store.ts';

/** All of an agent's `/status`. */
export type MemberAnswer = AgentStatus & LocalStatus;

/** What `status --json` prints. Fields may be added; none is removed or changes its meaning. */
export interface GroupStatus {
  readonly format: 1;
  readonly group: string;
  /** `agent` when the record is the local agent's copy, because the store gave none. */
  readonly source: 'store' | 'agent';
  readonly state: 'serving' | 'electing' | 'unknown';
  readonly epoch: number;
  readonly primary: string | null;
  /** Null when no agent that could tell has answered. */
  readonly writable: boolean | null;
  readonly paused: boolean;
  /** The group follows an outside Redis, and takes no writes until it is promoted. */
  readonly standby: boolean;
  /** The n of `WAIT n` that confirms a write. */
  readonly confirmations: number;
  readonly members: readonly MemberRow[];
  readonly troubles: readonly GroupTrouble[];
}

export interface MemberRow extends MemberEntry, Pick<MemberSummary, 'standing' | 'redis' | 'priority' | 'lagBytes'> {
  /** Whether the member's agent answered. If not, the other fields hold what other members know of it. */
  readonly answered: boolean;
  readonly role: ReportedRole | 'unknown';
  /** Such as "Redis 8.8.0". */
  readonly server: string | null;
  readonly ready: boolean | null;
  readonly epoch: number | null;
  readonly offset: number | null;
  readonly lagMs: number | null;
  readonly reason: string | null;
  readonly maintenance: boolean | null;
  /** The group's Redis settings that wait for a restart here. */
  readonly pendingRestart: readonly string[];
}

export interface GroupTrouble extends Omit<Trouble, 'code'> {
  readonly code: Trouble['code'] | 'no-answer' | 'restart-pending' | 'setting-refused';
  /** The members that report the trouble, or that it concerns. */
  readonly members: readonly string[];
}

/** Reads the record, falling back on the local agent's copy, and asks every member for its status. */
export async function gatherStatus(settings: Settings, store: Promise<Store>): Promise<GroupStatus> {
  const { group } = settings;
  let record: GroupRecord | null;
  let local: MemberAnswer | null = null;
  let storeFailure: GroupTrouble | null = null;
  try {
    record = await store.then(async (opened) => requireRecord(opened, await opened.read()).record);
  } catch (error) {
    local = await askLocalAgent(settings);
    if (!local) throw error;
    record = local.record;
    const { message, remedy } = asUserError(error);
    storeFailure = { code: 'store-unavailable', reason: message, remedy, members: [] };
  }

  const entries = record?.members ?? [];
  const asked = await Promise.all(
    entries.map((entry) => (entry.name === local?.name ? local : askMember(entry, group))),
  );
  const answers = asked.filter((answer) => answer !== null);
  if (local && !answers.includes(local)) answers.unshift(local);
  const status = groupStatusOf(group, record, answers);
  if (!storeFailure) {
    const outsider = await outsiderTroubles(settings, answers);
    return { ...status, troubles: causesFirst([...status.troubles, ...outsider]) };
  }
  const others = status.troubles.filter(({ code }) => code !== 'store-unavailable');
  return { ...status, source: 'agent', troubles: causesFirst([storeFailure, ...others]) };
}

/** Joins a record and the answers of those members that gave one. */
export function groupStatusOf(
  group: string,
  record: GroupRecord | null,
  answers: readonly MemberAnswer[],
): GroupStatus {
  const primary = record?.state === 'serving' ? record.primary.name : null;
  const members = (record?.members ?? []).map((entry) => rowOf(entry, record, answers));
  const vouchedFor = answers.some((answer) => answer.primary?.name === primary) ? true : null;
  return {
    format: 1,
    group,
    source: 'store',
    state: record?.state ?? 'unknown',
    epoch: record?.epoch ?? 0,
    primary,
    writable: primary !== null && (answers.find(({ name }) => name === primary)?.writable ?? vouchedFor),
    paused: record?.paused ?? false,
    standby: record?.standby ?? false,
    confirmations: record ? confirmationsOf(record) : 0,
    members,
    troubles: causesFirst([...noAnswerTroubles(members), ...mergeTroubles(answers)]),
  };
}

export async function askMember({ name, host, httpPort }: MemberEntry, group: string): Promise<MemberAnswer | null> {
  const answer = await askAgent({ host, port: httpPort }, group);
  return answer?.name === name ? answer : null;
}

/** Whether an agent runs, or is meant to run, where this command does. */
export function isMemberHost({ sources, dataDir }: Settings): boolean {
  return sources.dataDir !== undefined || existsSync(agentDir(dataDir));
}

/** Why this host's agent is kept out of the group. The record does not lead to it, so only its own host can tell. */
export async function outsiderTroubles(
  settings: Settings,
  listed: readonly (MemberAnswer | null)[],
): Promise<GroupTrouble[]> {
  const local = isMemberHost(settings) ? await askLocalAgent(settings) : null;
  if (!local || listed.some((answer) => answer?.incarnation === local.incarnation)) return [];
  return local.troubles
    .filter(({ code }) => code === 'name-in-use' || code === 'wrong-secret')
    .map(({ code, reason, remedy }) => ({ code, reason: `On this host: ${reason}`, remedy, members: [] }));
}

function askLocalAgent({ bind, httpPort, group }: Settings): Promise<MemberAnswer | null> {
  return askAgent({ host: localHost(bind), port: httpPort }, group);
}

/** Null unless an agent of this group answers: the address may have passed to something else. */
async function askAgent(agent: Endpoint, group: string): Promise<MemberAnswer | null> {
  const status = await getStatus(agent);
  return status?.group === group ? status : null;
}

function rowOf(entry: MemberEntry, record: GroupRecord | null, answers: readonly MemberAnswer[]): MemberRow {
  const { name, host, redisPort, httpPort, sentinelPort } = entry;
  const own = answers.find((answer) => answer.name === name);
  const summary = (own ? [own] : answers)
    .flatMap(({ members }) => members)
    .find((member) => member.name === name && (own || member.reachable));
  const isPrimary = record?.state === 'serving' && record.primary.name === name;
  return {
    ...{ name, host, redisPort, httpPort, sentinelPort },
    answered: own !== undefined,
    role: own?.role ?? 'unknown',
    standing: isPrimary ? 'primary' : ((record && entryOf(record, name)?.standing) ?? 'none'),
    ready: own?.ready ?? null,
    redis: summary?.redis ?? 'unknown',
    server: summary?.server ?? null,
    epoch: own?.epoch ?? null,
    offset: summary?.position?.offset ?? null,
    lagBytes: own?.lag?.bytes ?? summary?.lagBytes ?? null,
    lagMs: own?.lag?.ms ?? null,
    priority: summary?.priority ?? null,
    reason: own?.reason ?? null,
    maintenance: own?.maintenance ?? null,
    pendingRestart: own?.redisSettings?.pending ?? [],
  };
}

function noAnswerTroubles(members: readonly MemberRow[]): GroupTrouble[] {
  return members
    .filter(({ answered }) => !answered)
    .map(({ name, host, httpPort }) => ({
      code: 'no-answer',
      reason: `Its agent does not answer at ${formatAddress(host, httpPort)}.`,
      remedy: 'Start it. If it runs, check the network between here and that address.',
      members: [name],
    }));
}

function settingTroubles({ redisSettings }: MemberAnswer): Omit<GroupTrouble, 'members'>[] {
  const { pending = [], refused = [] } = redisSettings ?? {};
  return [
    ...pending.map((name) => ({
      code: 'restart-pending' as const,
      reason: `The change of ${name} is pending until Redis restarts.`,
      remedy: 'To roll the group: redis-autopilot restart',
    })),
    ...refused.map(({ name, reason }) => ({
      code: 'setting-refused' as const,
      reason: `The group's ${name} is not in force: ${reason}.`,
      remedy: `Give it another value, or run: redis-autopilot config unset ${name}`,
    })),
  ];
}

/** A trouble that several members report in the same words is listed once, with all their names. */
function mergeTroubles(answers: readonly MemberAnswer[]): GroupTrouble[] {
  const merged = new Map<string, GroupTrouble>();
  for (const answer of answers) {
    const { name } = answer;
    for (const { code, reason, remedy } of [...answer.troubles, ...settingTroubles(answer)]) {
      merged.set(reason, { code, reason, remedy, members: [...(merged.get(reason)?.members ?? []), name] });
    }
  }
  return [...merged.values()];
}

/** These troubles bring others about, and each of them those after it. A lost host may take a store's server along. */
const CAUSES: readonly GroupTrouble['code'][] = [
  'no-answer',
  'wrong-secret',
  'name-in-use',
  'redis-down',
  'redis-refuses',
  'store-unavailable',
];

function causesFirst(troubles: readonly GroupTrouble[]): GroupTrouble[] {
  const rankOf = ({ code }: GroupTrouble): number =>
    CAUSES.includes(code) ? CAUSES.indexOf(code) : CAUSES.length + Number(isWarning(code));
  return troubles.toSorted((a, b) => rankOf(a) - rankOf(b));
}

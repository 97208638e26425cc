import type { GroupNews, OwnNews, PrimaryNews } from '../../adapters/formats/proxy-link.ts';
import {
  confirmationsOf,
  memberOf,
  stampOf,
  votersOf,
  type Cause,
  type ServingRecord,
} from '../../core/model/record.ts';
import { probeUser } from '../../core/model/redis.ts';
import type { MemberStatus } from '../../core/model/status.ts';

export interface NewsFacts {
  readonly strict: boolean;
  readonly asksForCertificates: boolean;
  /** The number of the present attempt at a handover. */
  readonly handover: number;
}

/** The causes for which a primary pauses or fences its Redis, and only then resigns. */
const HANDOVER_CAUSES: readonly Cause[] = ['switchover', 'stop', 'priority', 'maintenance', 'unfit'];

/** What a proxy needs to know of a member's status. */
export function newsOf(status: MemberStatus, facts: NewsFacts): GroupNews | null {
  const { record } = status;
  if (!record) return null;
  const serving = record.state === 'serving' ? record : null;
  return {
    groupId: record.groupId,
    stamp: stampOf(record),
    timeoutMs: record.timeoutMs,
    agents: record.members.map(({ host, httpPort }) => ({ host, httpPort })),
    primary: serving && primaryOf(serving),
    reason: serving ? '' : (status.troubles[0]?.reason ?? `an election is open, since ${record.election?.reason}`),
    standby: record.standby === true,
    confirmations: record.standby ? 0 : confirmationsOf(record),
    asksForCertificates: facts.asksForCertificates,
    own: serving?.primary.name === status.name ? ownNewsOf(status, serving, facts) : null,
  };
}

function primaryOf(record: ServingRecord): PrimaryNews | null {
  const { name, runId, epoch } = record.primary;
  const member = memberOf(record, name);
  if (!member) return null;
  const [before, change] = [record.history.at(-2), record.history.at(-1)];
  const isLossless = change?.epoch === epoch && !change.lossy && change.discardedBytes === 0;
  const handedOverBy = isLossless && HANDOVER_CAUSES.includes(change.cause) ? (before?.epoch ?? null) : null;
  return {
    name,
    host: member.host,
    port: member.redisPort,
    runId,
    epoch,
    user: probeUser(record.primary),
    handedOverBy,
  };
}

/**
 * With fewer voters than half the group, a write is confirmed once all of them have it, since q is no more than that.
 * With none it goes unconfirmed, unless the group is strict.
 */
function ownNewsOf(status: MemberStatus, record: ServingRecord, { strict, handover }: NewsFacts): OwnNews {
  const possible = Math.max(votersOf(record).length, strict ? 1 : 0);
  return {
    state: status.writable ? 'writable' : status.role === 'primary' ? 'fenced' : 'unknown',
    confirmations: record.standby ? 0 : Math.min(confirmationsOf(record), possible),
    handover: status.handingOver ? handover : null,
  };
}

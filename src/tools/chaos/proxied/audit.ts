/** Compares what the proxies' clients were told with what the primary holds afterwards. It asks no proxy and no agent. */
import { connectTo, type RedisTarget } from '../../lab/client.ts';
import type { ProxiedWrite } from './history.ts';

type AnsweredWrite = Extract<ProxiedWrite, { outcome: 'answered' }>;

export interface Holdings {
  readonly set: ReadonlySet<string>;
  /** The counters and the locks. */
  readonly values: ReadonlyMap<string, string | null>;
}

export interface LostWrite extends AnsweredWrite {
  /** Another client was given the same value of the counter, or the same lock. */
  readonly givenTwice: boolean;
}

export interface ProxiedAudit {
  /** Writes that were said to have changed something. A lock that was refused is not one. */
  readonly acknowledged: readonly AnsweredWrite[];
  readonly lost: readonly LostWrite[];
  /** The key of each write that was done more often than it was sent. */
  readonly doneTwice: readonly string[];
}

export async function readHoldings(
  primary: RedisTarget,
  writes: readonly ProxiedWrite[],
  set: ReadonlySet<string>,
): Promise<Holdings> {
  const keys = [...new Set(writes.filter(({ name }) => name !== 'SADD').map(({ key }) => key))];
  const redis = await connectTo(primary);
  try {
    const values = await redis.mget(keys);
    return { set, values: new Map(keys.map((key, at) => [key, values[at] ?? null])) };
  } finally {
    redis.disconnect();
  }
}

/** With no holdings, as when the group has not healed, no write can be called lost. */
export function auditProxiedWrites(writes: readonly ProxiedWrite[], holdings: Holdings | null): ProxiedAudit {
  const acknowledged = writes.filter(isAnswered).filter(({ reply }) => reply !== null);
  if (!holdings) return { acknowledged, lost: [], doneTwice: [] };
  const byKey = new Map<string, ProxiedWrite[]>();
  for (const write of writes) {
    if (!byKey.get(write.key)?.push(write)) byKey.set(write.key, [write]);
  }
  const audits = [...byKey].map(([key, ofKey]) => {
    const value = holdings.values.get(key) ?? null;
    if (ofKey[0]?.name === 'SADD') return auditSet(ofKey, holdings.set);
    return ofKey[0]?.name === 'INCR' ? auditCounter(key, ofKey, Number(value)) : auditLock(ofKey, value);
  });
  return {
    acknowledged,
    lost: audits.flatMap(({ lost }) => lost).sort((a, b) => a.toMs - b.toMs),
    doneTwice: audits.flatMap(({ doneTwice }) => doneTwice),
  };
}

type KeyAudit = Omit<ProxiedAudit, 'acknowledged'>;

function auditSet(writes: readonly ProxiedWrite[], members: ReadonlySet<string>): KeyAudit {
  const answered = writes.filter(isAnswered);
  return {
    lost: answered.filter(({ id }) => !members.has(id)).map((write) => ({ ...write, givenTwice: false })),
    // Each id is sent once, so only its own write can have put it there before.
    doneTwice: answered.filter(({ reply }) => reply === 0).map(({ key }) => key),
  };
}

/** An increment is lost if the counter ends below the value that it gave, or if a later one gave that value again. */
function auditCounter(key: string, writes: readonly ProxiedWrite[], finalValue: number): KeyAudit {
  const answered = writes.filter(isAnswered);
  const lastToGet = new Map(answered.map((write) => [Number(write.reply), write]));
  const lost = answered
    .map((write) => ({ ...write, givenTwice: lastToGet.get(Number(write.reply)) !== write }))
    .filter(({ givenTwice, reply }) => givenTwice || Number(reply) > finalValue);
  const highest = [...lastToGet.keys()].reduce((a, b) => Math.max(a, b), finalValue);
  return { lost, doneTwice: Array.from({ length: Math.max(0, highest - writes.length) }, () => key) };
}

function auditLock(writes: readonly ProxiedWrite[], holder: string | null): KeyAudit {
  const answered = writes.filter(isAnswered);
  const grants = answered.filter(({ reply }) => reply !== null);
  const last = grants.find(({ id }) => id === holder) ?? grants.at(-1);
  return {
    lost: grants.filter(({ id }) => id !== holder).map((write) => ({ ...write, givenTwice: write !== last })),
    // A client that holds a lock which it was refused has run into its own write.
    doneTwice: answered.filter(({ reply, id }) => reply === null && id === holder).map(({ key }) => key),
  };
}

function isAnswered(write: ProxiedWrite): write is AnsweredWrite {
  return write.outcome === 'answered';
}

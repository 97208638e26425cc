/**
 * Loads a backup into a running Redis by acting as its primary for one full resync. That needs no restart and no access
 * to Redis's files, and a replica replays commands as they first ran, expiring no key on the way.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../../base/errors.ts';
import { NO_USER, PARKING } from '../../../core/model/redis.ts';
import type { LogLine } from '../progress.ts';
import type { InfoReader, RedisSession } from '../../../adapters/redis/session.ts';
import type { StateFiles } from './fetch.ts';
import { ReplicaLink, notLoadedError, type ReplicationOffset } from './replica-link.ts';

const DIAL_TIMEOUT_MS = 30_000;
const AOF_TIMEOUT_MS = 1_800_000;

/** Leaves Redis parked. If it throws, Redis may hold anything. */
export async function feed(
  session: RedisSession,
  state: StateFiles,
  logInfo: LogLine,
  startAt?: ReplicationOffset,
): Promise<void> {
  const { replId, offset } = startAt ?? { replId: randomBytes(20).toString('hex'), offset: 1 };
  const before = await session.info();
  // With TLS, `tls-replication` is turned on afterwards whatever it is now, since an interrupted load may have left it
  // off.
  const tls = session.access.credentials().tls ? 'yes' : await session.config('tls-replication');
  // Redis must log in with this token, since any process on this host can reach the port.
  const token = randomBytes(32).toString('hex');
  const server = createServer();
  await once(server.listen(0, PARKING.host), 'listening');
  try {
    const dialled = new Promise<ReplicaLink>((resolve) =>
      server.on('connection', (to) => new ReplicaLink(to, token, resolve)),
    );
    if (tls === 'yes') await session.ask('CONFIG', 'SET', 'tls-replication', 'no');
    await session.ask('CONFIG', 'SET', 'masteruser', NO_USER);
    await session.ask('CONFIG', 'SET', 'masterauth', token);
    await session.ask('REPLICAOF', PARKING.host, (server.address() as AddressInfo).port);
    const link = await Promise.race([dialled, sleep(DIAL_TIMEOUT_MS, null, { ref: false })]);
    if (!link) throw new UserError('Redis did not connect to the agent.', 'Run both in one network namespace.');
    await link.send(state, { replId, offset }, logInfo).finally(() => link.close());
  } finally {
    server.close();
    await park(session, tls).catch(() => undefined);
  }

  await park(session, tls);
  const after = await awaitAof(session);
  const refused = Number(after('unexpected_error_replies')) - Number(before('unexpected_error_replies'));
  if (after('master_replid') !== replId) throw notLoadedError('it has restarted');
  if (refused > 0) throw notLoadedError(`it refused ${refused} of the writes`);
}

async function park(session: RedisSession, tls: string): Promise<void> {
  await session.ask('CONFIG', 'SET', 'masterauth', 'none');
  if (tls === 'yes') await session.ask('CONFIG', 'SET', 'tls-replication', tls);
  await session.ask('REPLICAOF', PARKING.host, PARKING.port);
}

/** Waits until Redis has rewritten its append-only file. Before that, a restart would bring the old data back. */
async function awaitAof(session: RedisSession): Promise<InfoReader> {
  for (const deadlineMs = performance.now() + AOF_TIMEOUT_MS; ; await sleep(20)) {
    const info = await session.info();
    if (info('aof_rewrite_in_progress') === '0' || performance.now() > deadlineMs) return info;
  }
}

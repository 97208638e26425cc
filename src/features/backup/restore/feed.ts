/**
 * Fills a running Redis by being its primary for one full resync. That needs no restart and no access to its files,
 * and a replica replays commands as they first ran, expiring no key on the way.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../../base/errors.ts';
import { NO_USER, PARKING } from '../../../core/model/redis.ts';
import { counted, counter, type Tell } from '../progress.ts';
import type { Info, RedisSession } from '../../../adapters/redis/session.ts';
import type { State } from './fetch.ts';

const DIAL_TIMEOUT_MS = 30_000;
/** Redis sends newlines while it loads, and acknowledges every second afterwards. */
const SILENCE_TIMEOUT_MS = 600_000;
const AOF_TIMEOUT_MS = 1_800_000;
const CHUNKS = { highWaterMark: 1 << 20 };
const GET_ACK = '*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n';
const FIRST_VALKEY_FORMAT = 80;
const LAST_SHARED_FORMAT = 11;

/** Where in a replication history the RDB stands. */
export interface Origin {
  readonly replId: string;
  readonly offset: number;
}

/** Redis empties itself before it looks at an RDB, so this is asked first. */
export async function checkReadable(session: RedisSession, rdb: string): Promise<void> {
  const file = await open(rdb);
  const { buffer } = await file.read({ buffer: Buffer.alloc(9) }).finally(() => file.close());
  const format = Number(/^(?:REDIS|VALKEY)(\d+)$/.exec(buffer.toString('latin1'))?.[1]);
  const known = await session.rdbFormat();
  if (known === null) return;
  const foreign = known >= FIRST_VALKEY_FORMAT && format > LAST_SHARED_FORMAT && format < FIRST_VALKEY_FORMAT;
  if (format <= known && !foreign) return;
  throw new UserError(
    `The backup has RDB format ${format}, which this server, with format ${known}, cannot load.`,
    'Run the kind of server that made it, in the same release or a later one.',
  );
}

/** Leaves Redis parked. If it throws, Redis may hold anything. */
export async function feed(session: RedisSession, state: State, tell: Tell, origin?: Origin): Promise<void> {
  const { replId, offset } = origin ?? { replId: randomBytes(20).toString('hex'), offset: 1 };
  const before = await session.info();
  // A load that was cut short has left it off.
  const tls = session.access.credentials().tls ? 'yes' : await session.config('tls-replication');
  // Anyone on this host can reach the port.
  const token = randomBytes(32).toString('hex');
  const server = createServer();
  await once(server.listen(0, PARKING.host), 'listening');
  try {
    const dialled = new Promise<Link>((resolve) => server.on('connection', (to) => new Link(to, token, resolve)));
    if (tls === 'yes') await session.ask('CONFIG', 'SET', 'tls-replication', 'no');
    await session.ask('CONFIG', 'SET', 'masteruser', NO_USER);
    await session.ask('CONFIG', 'SET', 'masterauth', token);
    await session.ask('REPLICAOF', PARKING.host, (server.address() as AddressInfo).port);
    const link = await Promise.race([dialled, sleep(DIAL_TIMEOUT_MS, null, { ref: false })]);
    if (!link) throw new UserError('Redis did not connect to the agent.', 'Run both in one network namespace.');
    await link.send(state, { replId, offset }, tell).finally(() => link.close());
  } finally {
    server.close();
    await park(session, tls).catch(() => undefined);
  }

  await park(session, tls);
  const after = await awaitAof(session);
  const refused = Number(after('unexpected_error_replies')) - Number(before('unexpected_error_replies'));
  if (after('master_replid') !== replId) throw notLoaded('it has restarted');
  if (refused > 0) throw notLoaded(`it refused ${refused} of the writes`);
}

function notLoaded(why: string): UserError {
  return new UserError(`Redis did not load the backup: ${why}.`, 'Its own log says why.');
}

async function park(session: RedisSession, tls: string): Promise<void> {
  await session.ask('CONFIG', 'SET', 'masterauth', 'none');
  if (tls === 'yes') await session.ask('CONFIG', 'SET', 'tls-replication', tls);
  await session.ask('REPLICAOF', PARKING.host, PARKING.port);
}

/** Until Redis has rewritten its append-only file, a restart would bring the old data back. */
async function awaitAof(session: RedisSession): Promise<Info> {
  for (const deadlineMs = performance.now() + AOF_TIMEOUT_MS; ; await sleep(20)) {
    const info = await session.info();
    if (info('aof_rewrite_in_progress') === '0' || performance.now() > deadlineMs) return info;
  }
}

/** One connection from a would-be replica. */
class Link {
  private onAck: (offset: number) => void = () => {};
  private readonly closed: Promise<null>;

  constructor(
    private readonly socket: Socket,
    token: string,
    onSync: (link: Link) => void,
  ) {
    socket.on('error', () => {}).setTimeout(SILENCE_TIMEOUT_MS, () => socket.destroy());
    this.closed = new Promise((resolve) => socket.on('close', () => resolve(null)));
    let [words, wanted, trusted]: [string[], number, boolean] = [[], 0, false];
    // No word of a replica's has a line break in it.
    const lines = createInterface({ input: socket, crlfDelay: Infinity }).on('error', () => {});
    lines.on('line', (line) => {
      if (wanted === 0) return void ([words, wanted] = [[], Number(/^\*([1-9]\d?)$/.exec(line)?.[1] ?? 0)]);
      if (/^\$\d+$/.test(line) || words.push(line) < wanted) return;
      wanted = 0;
      const name = words[0]?.toUpperCase();
      trusted ||= name === 'AUTH' && words.at(-1) === token;
      if (name === 'PING') socket.write('+PONG\r\n');
      else if (!trusted) socket.destroy();
      else if (name === 'PSYNC') onSync(this);
      else if (words[1] === 'ACK') this.onAck(Number(words[2]));
      else socket.write('+OK\r\n');
    });
  }

  /** Resolves once Redis has run the last command. */
  async send({ rdb, commands }: State, { replId, offset }: Origin, tell: Tell): Promise<void> {
    const [{ size }, commandBytes] = [await stat(rdb), commands?.bytes ?? 0];
    const count = counter(tell, 'Loading', size + commandBytes);
    async function* content(): AsyncGenerator<Buffer | string> {
      yield `+FULLRESYNC ${replId} ${offset}\r\n$${size}\r\n`;
      yield* counted(createReadStream(rdb, CHUNKS), count);
      // With no commands, the offset must stay as given, and Redis acknowledges of its own accord.
      if (!commands?.bytes) return;
      yield* counted(createReadStream(commands.file, { ...CHUNKS, end: commands.bytes - 1 }), count);
      yield GET_ACK;
    }
    const acked = new Promise((resolve) => (this.onAck = (at) => at >= offset + commandBytes && resolve(true)));
    const sent = pipeline(content, this.socket, { end: false }).catch(() => this.close());
    if (!(await Promise.race([sent.then(() => acked), acked, this.closed])))
      throw notLoaded('it closed the connection');
  }

  close(): void {
    this.socket.destroy();
  }
}

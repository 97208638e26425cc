import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { UserError } from '../../../base/errors.ts';
import { counted, progressCounter, type LogLine } from '../progress.ts';
import type { StateFiles } from './fetch.ts';

/** Redis sends newlines while it loads, and acknowledges every second afterwards. */
const SILENCE_TIMEOUT_MS = 600_000;
const CHUNKS = { highWaterMark: 1 << 20 };
const GET_ACK = '*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n';

/** Where in a replication history the RDB stands. */
export interface ReplicationOffset {
  readonly replId: string;
  readonly offset: number;
}

/**
 * The primary's side of one replication connection. It calls `onSync` once the peer has given the token and sent PSYNC.
 */
export class ReplicaLink {
  private onAck: (offset: number) => void = () => {};
  private readonly closed: Promise<null>;

  constructor(
    private readonly socket: Socket,
    token: string,
    onSync: (link: ReplicaLink) => void,
  ) {
    socket.on('error', () => {}).setTimeout(SILENCE_TIMEOUT_MS, () => socket.destroy());
    this.closed = new Promise((resolve) => socket.on('close', () => resolve(null)));
    let [words, wanted, trusted]: [string[], number, boolean] = [[], 0, false];
    // The input is read by lines, since no argument that a replica sends has a line break in it.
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
  async send({ rdb, commands }: StateFiles, { replId, offset }: ReplicationOffset, logInfo: LogLine): Promise<void> {
    const [{ size }, commandBytes] = [await stat(rdb), commands?.bytes ?? 0];
    const count = progressCounter(logInfo, 'Loading', size + commandBytes);
    async function* content(): AsyncGenerator<Buffer | string> {
      yield `+FULLRESYNC ${replId} ${offset}\r\n$${size}\r\n`;
      yield* counted(createReadStream(rdb, CHUNKS), count);
      // GETACK is sent only after commands. Without any, the offset must stay as given, and Redis acknowledges it
      // unasked.
      if (!commands?.bytes) return;
      yield* counted(createReadStream(commands.file, { ...CHUNKS, end: commands.bytes - 1 }), count);
      yield GET_ACK;
    }
    const acked = new Promise((resolve) => (this.onAck = (at) => at >= offset + commandBytes && resolve(true)));
    const sent = pipeline(content, this.socket, { end: false }).catch(() => this.close());
    if (!(await Promise.race([sent.then(() => acked), acked, this.closed])))
      throw notLoadedError('it closed the connection');
  }

  close(): void {
    this.socket.destroy();
  }
}

export function notLoadedError(why: string): UserError {
  return new UserError(`Redis did not load the backup: ${why}.`, 'Its own log says why.');
}

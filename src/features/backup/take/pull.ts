/** Gets an RDB as `redis-cli --rdb` does. Redis never counts such a client as a replica that is online. */
import { connect, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { logIn, unreachable, type RedisLogin } from '../../../adapters/redis/session.ts';

/** Redis sends a newline every second while it prepares. */
const SILENCE_TIMEOUT_MS = 120_000;
const MAX_LINE_BYTES = 4096;

export interface RdbTransfer {
  /** When Redis accepted PSYNC. It had forked by then, so the RDB holds no later write. */
  readonly atMs: number;
  /** The replication offset of the RDB. */
  readonly offset: number | undefined;
  /** Throws unless the RDB arrives whole. */
  readonly rdb: AsyncIterable<Buffer>;
  close(): void;
}

/** `valkeyVersion` is the server's `valkey_version`, which is empty for Redis. */
export async function pullRdb(access: RedisLogin, valkeyVersion: string): Promise<RdbTransfer> {
  const { host, port } = access;
  const { logins, tls } = access.credentials();
  const socket = tls ? connectSecurely({ host, port, ...tls }) : connect(port, host);
  socket.setTimeout(SILENCE_TIMEOUT_MS, () => socket.destroy(new Error('it has fallen silent')));
  const input = new Input(socket);
  const ask = (...words: string[]): Promise<string> => {
    socket.write(`*${words.length}\r\n${words.map((word) => `$${Buffer.byteLength(word)}\r\n${word}\r\n`).join('')}`);
    return input.line();
  };
  async function* rdb(): AsyncGenerator<Buffer> {
    try {
      const header = await input.line();
      if (header.startsWith('$EOF:')) yield* input.until(Buffer.from(header.slice(5)));
      else yield* input.take(Number(header.slice(1)));
    } catch (error) {
      throw unreachable(access, error);
    }
  }
  try {
    await logIn(logins, (words) => ask('AUTH', ...words));
    await ask('REPLCONF', 'capa', 'eof', 'rdb-only', '1');
    // Valkey is told our version. Without one it writes its oldest RDB format, which cannot hold a hash field's expiry.
    if (parseInt(valkeyVersion) >= 9) await ask('REPLCONF', 'version', valkeyVersion);
    const [, offset] = /^\+FULLRESYNC \S+ (\d+)/.exec(await ask('PSYNC', '?', '-1')) ?? [];
    return { atMs: Date.now(), offset: offset ? Number(offset) : undefined, rdb: rdb(), close: () => socket.destroy() };
  } catch (error) {
    socket.destroy();
    throw unreachable(access, error);
  }
}

class Input {
  private readonly chunks: AsyncIterator<Buffer>;
  private held: Buffer = Buffer.alloc(0);

  constructor(private readonly socket: Socket) {
    this.chunks = socket[Symbol.asyncIterator]();
  }

  /** Gives the next line that is not empty. An error reply is thrown. */
  async line(): Promise<string> {
    for (;;) {
      const end = this.held.indexOf('\n');
      if (end < 0) {
        if (this.held.length > MAX_LINE_BYTES) throw new Error('its answer is not that of a Redis');
        this.held = Buffer.concat([this.held, await this.next()]);
        continue;
      }
      const line = this.held.toString('utf8', 0, end).trim();
      this.held = this.held.subarray(end + 1);
      if (/^[+$]/.test(line)) return line;
      if (line) throw new Error(line.replace(/^-/, ''));
    }
  }

  async *take(bytes: number): AsyncGenerator<Buffer> {
    for (let chunk = this.held; chunk.length < bytes; chunk = this.held = await this.next()) {
      bytes -= chunk.length;
      yield chunk;
    }
    yield this.held.subarray(0, bytes);
  }

  /**
   * Gives the bytes before `mark`. Redis sends nothing after the mark, so only the end of the input is compared with
   * it.
   */
  async *until(mark: Buffer): AsyncGenerator<Buffer> {
    let { held } = this;
    while (!held.subarray(-mark.length).equals(mark)) {
      const chunk = await this.next();
      if (chunk.length >= mark.length) yield held;
      held = chunk.length >= mark.length ? chunk : Buffer.concat([held, chunk]);
    }
    yield held.subarray(0, -mark.length);
  }

  /** Redis 8 ends a TLS transfer with a record that cannot be decrypted. The error must not cost what came before it. */
  private async next(): Promise<Buffer> {
    const result = await this.chunks.next().catch((error: unknown) => {
      const rest = this.socket.read() as Buffer | null;
      if (!rest) throw error;
      return { done: false, value: rest };
    });
    if (result.done) throw new Error('it closed the connection before the snapshot was whole');
    return result.value;
  }
}

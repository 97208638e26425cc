import type { Redis } from 'ioredis';
import { errorCode, UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import { createClient, sendBatch, type RedisCommand, type RedisReply } from './client.ts';
import { failureFrom, type Failure } from './failures.ts';
import { handshake, type RedisServerInfo } from './handshake.ts';

export interface ConnectionOptions {
  readonly endpoint: Endpoint;
  readonly keyring: Pick<Keyring, 'current'>;
  /** The first connection to a Redis process is ready, and nothing has steered it yet. */
  readonly onServer: (server: RedisServerInfo) => void;
  /** The process is gone for certain. Every batch that was out has ended as `down`. */
  readonly onDown: (reason: string) => void;
  /** This Redis cannot be managed as it is set up. */
  readonly onRefusal: (error: UserError) => void;
}

export type BatchResult =
  | { readonly kind: 'answered'; readonly runId: string; readonly replies: readonly RedisReply[] }
  /** The commands may or may not have run. */
  | ({ readonly kind: 'failed' } & Failure)
  /** `known`: Redis was down already, so no `onDown` goes with this. */
  | { readonly kind: 'down'; readonly reason: string; readonly known: boolean };

interface Batch {
  /** Asked when the batch is sent, with the Redis that will get it. */
  readonly commands: (server: RedisServerInfo) => readonly RedisCommand[];
  readonly done: (result: BatchResult) => void;
}

/** Reached only when Redis has been frozen for minutes. */
const MAX_BATCHES = 1024;

/** A dying process may still accept a connection and reset it, so the first tries follow each other at once. */
function retryDelayMs(failures: number): number {
  if (failures <= 3) return 0;
  return failures <= 400 ? 20 : 200;
}

/** The agent's one connection to its own Redis. Batches run in order, and none is ever sent twice. */
export class RedisConnection {
  private client: Redis | null = null;
  private ready = false;
  private server: RedisServerInfo | null = null;
  /** Why there is no connection, until the next one is accepted. */
  private absence: BatchResult | null = null;
  private failures = 0;
  private retry: NodeJS.Timeout | undefined;
  private promptRetry: NodeJS.Immediate | undefined;
  /** Unanswered, oldest first. They have been sent if and only if the connection is ready. */
  private readonly batches = new Set<Batch>();

  constructor(private readonly options: ConnectionOptions) {}

  /** The process has exited, or its port refuses connections. */
  get isDown(): boolean {
    return this.absence?.kind === 'down';
  }

  /** Connects now, and from then on whenever the connection is lost. */
  open(): void {
    this.failures = 0;
    if (!this.client) this.connect();
  }

  /** `done` is called exactly once, and at once if there is no Redis to ask. */
  send(commands: Batch['commands'], done: Batch['done']): void {
    if (this.absence) return done(this.absence);
    if (this.batches.size >= MAX_BATCHES)
      return done({ kind: 'failed', reason: 'Redis has stopped answering', cause: 'silent' });
    const batch = { commands, done };
    this.batches.add(batch);
    if (this.ready) this.transmit(batch);
  }

  /** For commands whose order does not matter. It rejects unless Redis answered. */
  async ask(commands: readonly RedisCommand[]): Promise<readonly RedisReply[]> {
    const result = await new Promise<BatchResult>((resolve) => this.send(() => commands, resolve));
    if (result.kind !== 'answered') throw new Error(result.reason);
    return result.replies;
  }

  /**
   * The process has exited, and `open` follows when there is another. Its socket may outlive it in a forked child, so
   * the connection is not waited for.
   */
  exited(reason: string): void {
    this.drop();
    this.markDown(reason);
  }

  close(): void {
    this.drop();
    this.absence = { kind: 'failed', reason: 'the agent has closed its connection', cause: 'silent' };
    this.endBatches(this.absence);
  }

  private connect(): void {
    this.cancelRetry();
    const { endpoint, keyring } = this.options;
    const client = createClient({ ...endpoint, tls: keyring.current.tls?.toOwnRedis });
    this.client = client;
    const ifCurrent =
      <T>(handle: (value: T) => void) =>
      (value: T): void => {
        if (this.client === client) handle(value);
      };
    const lost = ifCurrent((error: unknown) => this.lose(error));
    client.on('error', lost);
    client.on('close', () => lost(new Error('Redis closed the connection')));
    client.on(
      'ready',
      ifCurrent(() => {
        this.absence = null;
        handshake(client, keyring.current.login, this.server?.runId ?? null).then(
          ifCurrent((server) => this.begin(server)),
          lost,
        );
      }),
    );
  }

  private begin(server: RedisServerInfo): void {
    const isNew = server.runId !== this.server?.runId;
    // What was meant for one process must never reach the next: it could promote a blank Redis.
    if (isNew && this.server) this.markDown('Redis has restarted');
    this.absence = null;
    this.server = server;
    this.ready = true;
    this.failures = 0;
    const held = [...this.batches];
    if (isNew) this.options.onServer(server);
    for (const batch of held) this.transmit(batch);
  }

  private transmit(batch: Batch): void {
    const { client, server } = this;
    if (!client || !server) return;
    void sendBatch(client, batch.commands(server)).then((replies) => {
      if (this.batches.delete(batch)) batch.done({ kind: 'answered', runId: server.runId, replies });
    });
  }

  private lose(error: unknown): void {
    const wasReady = this.ready;
    this.drop();
    let delayMs = retryDelayMs(++this.failures);
    if (errorCode(error) === 'ECONNREFUSED') {
      if (this.absence?.kind !== 'down') this.markDown(`nothing listens on port ${this.options.endpoint.port}`);
    } else {
      const failure = { kind: 'failed', ...failureFrom(error) } as const;
      this.absence = wasReady ? null : failure;
      this.endBatches(failure);
      if (this.failures > 3) delayMs = 100;
    }
    this.connectAfter(delayMs);
    if (error instanceof UserError) this.options.onRefusal(error);
  }

  /** Even a try without delay lets the waiting events in first: word of the process's exit makes it needless. */
  private connectAfter(delayMs: number): void {
    if (delayMs === 0) this.promptRetry = setImmediate(() => this.connect());
    else this.retry = setTimeout(() => this.connect(), delayMs);
  }

  private cancelRetry(): void {
    clearTimeout(this.retry);
    clearImmediate(this.promptRetry);
  }

  private markDown(reason: string): void {
    this.server = null;
    this.absence = { kind: 'down', reason, known: true };
    this.endBatches({ kind: 'down', reason, known: false });
    this.options.onDown(reason);
  }

  private endBatches(result: BatchResult): void {
    const ended = [...this.batches];
    this.batches.clear();
    for (const batch of ended) batch.done(result);
  }

  private drop(): void {
    this.cancelRetry();
    const { client } = this;
    this.client = null;
    this.ready = false;
    client?.disconnect();
  }
}

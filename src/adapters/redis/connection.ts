import type { Redis } from 'ioredis';
import { errorCode, UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import { createClient, sendBatch, type RedisCommand, type RedisReply } from './client.ts';
import { failureFrom, type RedisFailure } from './failures.ts';
import { handshake, type RedisServerInfo } from './handshake.ts';

export interface RedisConnectionOptions {
  readonly endpoint: Endpoint;
  readonly keyring: Pick<Keyring, 'current'>;
  /** Called once for each Redis process, when the first connection to it is ready and before any batch is sent. */
  readonly onServer: (server: RedisServerInfo) => void;
  /** The Redis process is gone for certain. Every unanswered batch has ended as `down`. */
  readonly onDown: (reason: string) => void;
  /** This Redis cannot be managed as it is set up. */
  readonly onRefusal: (error: UserError) => void;
}

export type BatchResult =
  | { readonly kind: 'answered'; readonly runId: string; readonly replies: readonly RedisReply[] }
  /** The commands may or may not have run. */
  | ({ readonly kind: 'failed' } & RedisFailure)
  /** `known`: Redis was down already, so no `onDown` goes with this. */
  | { readonly kind: 'down'; readonly reason: string; readonly known: boolean };

/** Redis ran every command of the batch without an error. */
export function hasSucceeded(result: BatchResult): boolean {
  return result.kind === 'answered' && !result.replies.some((reply) => reply instanceof Error);
}

interface Batch {
  /** Called when the batch is sent, with the Redis process that will run it. */
  readonly commands: (server: RedisServerInfo) => readonly RedisCommand[];
  readonly done: (result: BatchResult) => void;
}

/** The limit on unanswered batches. It is reached only when Redis has been frozen for minutes. */
const MAX_BATCHES = 1024;

/**
 * The wait before the next attempt to connect. This is no backoff: a refused connection is how the agent learns of a
 * crash, and an accepted one of a restart, so the waits stay short. The first attempts follow each other at once,
 * because a dying process may still accept a connection and reset it.
 */
function reconnectDelayMs(failures: number): number {
  if (failures <= 3) return 0;
  return failures <= 400 ? 20 : 200;
}

/** The agent's one connection to its own Redis. Batches run in order, and none is ever sent twice. */
export class RedisConnection {
  private client: Redis | null = null;
  private ready = false;
  private server: RedisServerInfo | null = null;
  /** The result that every batch gets at once while Redis is unavailable. Null again once a connection is accepted. */
  private unavailable: BatchResult | null = null;
  private failures = 0;
  private reconnectTimer: NodeJS.Timeout | undefined;
  private immediateReconnect: NodeJS.Immediate | undefined;
  /** The unanswered batches, oldest first. They have been sent if and only if the connection is ready. */
  private readonly batches = new Set<Batch>();

  constructor(private readonly options: RedisConnectionOptions) {}

  /** The process has exited, or its port refuses connections. */
  get isDown(): boolean {
    return this.unavailable?.kind === 'down';
  }

  /** Connects now, and from then on whenever the connection is lost. */
  open(): void {
    this.failures = 0;
    if (!this.client) this.connect();
  }

  /** `done` is called exactly once, and at once if there is no Redis to ask. */
  send(commands: Batch['commands'], done: Batch['done']): void {
    if (this.unavailable) return done(this.unavailable);
    if (this.batches.size >= MAX_BATCHES)
      return done({ kind: 'failed', reason: 'Redis has stopped answering', cause: 'silent' });
    const batch = { commands, done };
    this.batches.add(batch);
    if (this.ready) this.transmit(batch);
  }

  /**
   * `send` as a promise, for commands that may run on whichever Redis process is there. Rejects unless Redis answered.
   */
  async ask(commands: readonly RedisCommand[]): Promise<readonly RedisReply[]> {
    const result = await new Promise<BatchResult>((resolve) => this.send(() => commands, resolve));
    if (result.kind !== 'answered') throw new Error(result.reason);
    return result.replies;
  }

  /**
   * Tells the connection that the Redis process has exited. The caller calls `open` when there is a new one. The socket
   * is dropped at once, because a forked child of Redis may keep the other end open.
   */
  exited(reason: string): void {
    this.drop();
    this.markDown(reason);
  }

  close(): void {
    this.drop();
    this.unavailable = { kind: 'failed', reason: 'the agent has closed its connection', cause: 'silent' };
    this.endBatches(this.unavailable);
  }

  private connect(): void {
    this.cancelReconnect();
    const { endpoint, keyring } = this.options;
    const client = createClient({ ...endpoint, tls: keyring.current.tls?.toOwnRedis });
    this.client = client;
    const ifCurrent =
      <T>(handle: (value: T) => void) =>
      (value: T): void => {
        if (this.client === client) handle(value);
      };
    const lost = ifCurrent((error: unknown) => this.onLost(error));
    client.on('error', lost);
    client.on('close', () => lost(new Error('Redis closed the connection')));
    client.on(
      'ready',
      ifCurrent(() => {
        this.unavailable = null;
        handshake(client, keyring.current.login, this.server?.runId ?? null).then(
          ifCurrent((server) => this.onHandshake(server)),
          lost,
        );
      }),
    );
  }

  private onHandshake(server: RedisServerInfo): void {
    const isNew = server.runId !== this.server?.runId;
    // Batches for one Redis process must never reach the next, where they could promote a blank Redis.
    if (isNew && this.server) this.markDown('Redis has restarted');
    this.unavailable = null;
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

  private onLost(error: unknown): void {
    const wasReady = this.ready;
    this.drop();
    let delayMs = reconnectDelayMs(++this.failures);
    if (errorCode(error) === 'ECONNREFUSED') {
      if (this.unavailable?.kind !== 'down') this.markDown(`nothing listens on port ${this.options.endpoint.port}`);
    } else {
      const failure = { kind: 'failed', ...failureFrom(error) } as const;
      this.unavailable = wasReady ? null : failure;
      this.endBatches(failure);
      if (this.failures > 3) delayMs = 100;
    }
    this.connectAfter(delayMs);
    if (error instanceof UserError) this.options.onRefusal(error);
  }

  /** An attempt without delay still runs after the pending events, as one of them may report that Redis has exited. */
  private connectAfter(delayMs: number): void {
    if (delayMs === 0) this.immediateReconnect = setImmediate(() => this.connect());
    else this.reconnectTimer = setTimeout(() => this.connect(), delayMs);
  }

  private cancelReconnect(): void {
    clearTimeout(this.reconnectTimer);
    clearImmediate(this.immediateReconnect);
  }

  private markDown(reason: string): void {
    this.server = null;
    this.unavailable = { kind: 'down', reason, known: true };
    this.endBatches({ kind: 'down', reason, known: false });
    this.options.onDown(reason);
  }

  private endBatches(result: BatchResult): void {
    const ended = [...this.batches];
    this.batches.clear();
    for (const batch of ended) batch.done(result);
  }

  private drop(): void {
    this.cancelReconnect();
    const { client } = this;
    this.client = null;
    this.ready = false;
    client?.disconnect();
  }
}

/**
 * Disconnects the clients that write to a Redis which takes no writes, so that they look for the primary again. Most
 * clients keep a connection for good, whatever errors it brings. Redis counts refusals but does not say whose they were,
 * so whenever the count rises, the clients' last commands are examined.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { throwIfRefused, type RedisCommand } from './client.ts';
import type { RedisConnection } from './connection.ts';
import { CONNECTION_NAME } from './handshake.ts';
import { commandFailures, countRefusals, OUTER_COMMANDS, parseClientList, type ClientEntry } from './refusals.ts';

const CHECK_INTERVAL_MS = 100;
/** Checks go on for this long after a demotion or a refusal. Otherwise the agent's usual looks at Redis are enough. */
const WATCH_MS = 10_000;
/** A list of many clients takes long to make and to read, so the next check waits this many times as long. */
const REST_FACTOR = 10;
const MAX_CLOSED_PER_CHECK = 1000;

/**
 * When refusals go on and no writer is found, all busy clients are disconnected: after this time, which doubles. That
 * is done only while an address may be late, as the writer may as well be a short-lived one that is long gone.
 */
const FIRST_PATIENCE_MS = 5000;
const LAST_PATIENCE_MS = 60_000;
const LEAST_FRUITLESS_CHECKS = 3;
const LATEST_ADDRESS_MS = 600_000;

/** A client whose last command is one of these may still be greeting Redis, which rejects a part of most greetings. */
const GREETING = /^(NULL|hello|auth|select|client\|set(info|name))$/;

export class RefusedWriters {
  private version = '';
  private takesWrites = true;
  private refusals = 0;
  private countedAtMs = 0;
  private failures = new Map<string, number>();
  /** By client id, as of the last list. */
  private notRun = new Map<string, number | null>();
  private fruitless = { checks: 0, sinceMs: 0, patienceMs: FIRST_PATIENCE_MS };
  private writesEndedAtMs = -Infinity;
  private watchEndsAtMs = -Infinity;
  private watching = false;

  constructor(
    private readonly connection: RedisConnection,
    private readonly onClosed: (count: number) => void,
  ) {}

  /** `info` is from one of the agent's usual looks. */
  onInfo(info: string, version: string, takesWrites: boolean): void {
    this.version = version;
    this.takesWrites = takesWrites;
    const refusals = countRefusals(info, version);
    if (refusals !== this.refusals && !takesWrites) return this.watch();
    this.refusals = refusals;
    this.countedAtMs = performance.now();
  }

  /** Redis has just been demoted or fenced. */
  onWritesEnded(): void {
    this.writesEndedAtMs = performance.now();
    this.fruitless = { checks: 0, sinceMs: 0, patienceMs: FIRST_PATIENCE_MS };
    this.watch();
  }

  private watch(): void {
    this.watchEndsAtMs = performance.now() + WATCH_MS;
    if (!this.watching) void this.keepChecking();
  }

  private async keepChecking(): Promise<void> {
    this.watching = true;
    let restMs = CHECK_INTERVAL_MS;
    do {
      await sleep(restMs, undefined, { ref: false });
      const startedAtMs = performance.now();
      // A Redis that does not answer is the core's to report.
      await this.check().catch(() => {});
      restMs = Math.min(WATCH_MS, Math.max(CHECK_INTERVAL_MS, REST_FACTOR * (performance.now() - startedAtMs)));
    } while (!this.takesWrites && performance.now() < this.watchEndsAtMs);
    this.watching = false;
  }

  private async check(): Promise<void> {
    const [before, sinceMs] = [this.refusals, this.countedAtMs];
    const info = await this.askText([
      ['INFO', 'errorstats'],
      ['INFO', 'commandstats'],
    ]);
    const earlier = this.failures;
    this.failures = commandFailures(info);
    this.refusals = countRefusals(info, this.version);
    this.countedAtMs = performance.now();
    if (this.refusals <= before) return;
    this.watch();

    const failed = [...this.failures.keys()].filter((name) => this.failures.get(name) !== earlier.get(name));
    const writes = await this.writesAmong(failed);
    const list = await this.askText([['CLIENT', 'LIST', 'TYPE', 'normal']]);
    const clients = parseClientList(list).filter(({ name }) => !name.startsWith(CONNECTION_NAME));
    const writers = this.findWriters(clients, writes, sinceMs).slice(0, MAX_CLOSED_PER_CHECK);
    if (this.takesWrites || writers.length === 0) return;
    await this.connection.ask(writers.map(({ id }): RedisCommand => ['CLIENT', 'KILL', 'ID', id]));
    this.onClosed(writers.length);
  }

  /** A read is rejected too, for want of a password say. If the agent's user may not ask which is which, all count. */
  private async writesAmong(names: readonly string[]): Promise<string[]> {
    if (names.length === 0) return [];
    const [reply] = await this.connection.ask([['COMMAND', 'INFO', ...names]]);
    const entries = Array.isArray(reply) ? (reply as ([name: string, arity: number, flags: string[]] | null)[]) : [];
    return names.filter((name, at) => OUTER_COMMANDS.includes(name) || (entries[at]?.[2].includes('write') ?? true));
  }

  private findWriters(clients: readonly ClientEntry[], writes: readonly string[], sinceMs: number): ClientEntry[] {
    const earlier = this.notRun;
    const isAtRest = ({ waiting, lastCommand }: ClientEntry): boolean => !waiting && !GREETING.test(lastCommand);
    this.notRun = new Map(clients.filter(isAtRest).map(({ id, notRun }) => [id, notRun]));
    const wasRefused = ({ id }: ClientEntry): boolean => (this.notRun.get(id) ?? 0) > (earlier.get(id) ?? Infinity);
    const writers = clients.filter((client) => writes.includes(client.lastCommand) || wasRefused(client));
    if (writers.length > 0) this.fruitless.checks = 0;
    if (writers.length > 0 || clients.some(({ notRun }) => notRun !== null) || !this.losesPatience()) return writers;
    // This Redis keeps no trace of a client that follows each write with a read at once.
    return clients.filter(({ idleSeconds }) => idleSeconds <= (performance.now() - sinceMs) / 1000 + 1);
  }

  /** Counts a check that found no writer, and says whether there have been enough of them. */
  private losesPatience(): boolean {
    const { fruitless } = this;
    const nowMs = performance.now();
    if (nowMs - this.writesEndedAtMs > LATEST_ADDRESS_MS) return false;
    if (fruitless.checks++ === 0) fruitless.sinceMs = nowMs;
    if (fruitless.checks < LEAST_FRUITLESS_CHECKS || nowMs - fruitless.sinceMs < fruitless.patienceMs) return false;
    fruitless.checks = 0;
    fruitless.patienceMs = Math.min(LAST_PATIENCE_MS, 2 * fruitless.patienceMs);
    return true;
  }

  private async askText(commands: readonly RedisCommand[]): Promise<string> {
    const replies = await this.connection.ask(commands);
    throwIfRefused(replies);
    return replies.join('');
  }
}

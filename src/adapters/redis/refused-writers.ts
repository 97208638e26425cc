/**
 * Disconnects the clients that write to a Redis which takes no writes, so that they look for the primary again. Most
 * clients keep a connection for good, whatever errors it brings. Redis counts refusals but does not say whose they were,
 * so whenever the count rises, the clients' last commands are examined.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { throwIfRefused, type RedisCommand } from './client.ts';
import type { RedisConnection } from './connection.ts';
import { CONNECTION_NAME } from './handshake.ts';
import { commandFailures, countRefusals, OUTER_COMMANDS, parseClientList, type ClientEntry } from './refusal-stats.ts';

const CHECK_INTERVAL_MS = 100;
/** Frequent checks go on for this long after a demotion or a refusal. At other times the agent's polls are enough. */
const WATCH_MS = 10_000;
/** The wait after a check is this many times as long as the check took, as CLIENT LIST is slow with many clients. */
const WAIT_FACTOR = 10;
const MAX_CLOSED_PER_CHECK = 1000;

/**
 * The fallback: when refusals go on for this long and no writer is identified, all busy clients are disconnected. The
 * wait doubles each time, to spare the readers among them.
 */
const FIRST_FALLBACK_WAIT_MS = 5000;
const LONGEST_FALLBACK_WAIT_MS = 60_000;
const MIN_CHECKS_BEFORE_FALLBACK = 3;
/**
 * The fallback is used only for this long after a demotion, while an address may still lead here. Later, the refused
 * writer may as well be a short-lived client that is long gone.
 */
const FALLBACK_WINDOW_MS = 600_000;

/**
 * The commands with which a client sets up its connection. Redis rejects some of these from most clients, and that must
 * not count as a refused write.
 */
const SETUP_COMMAND = /^(NULL|hello|auth|select|client\|set(info|name))$/;

export class RefusedWriters {
  private version = '';
  private takesWrites = true;
  private refusals = 0;
  private countedAtMs = 0;
  private failures = new Map<string, number>();
  /** Each client's `notRun` by its id, as of the last CLIENT LIST. */
  private notRun = new Map<string, number | null>();
  /** The checks in a row that saw refusals and identified no writer, and the time of the first. */
  private fallback = { checks: 0, sinceMs: 0, waitMs: FIRST_FALLBACK_WAIT_MS };
  private writesEndedAtMs = -Infinity;
  private watchEndsAtMs = -Infinity;
  private watching = false;

  constructor(
    private readonly connection: RedisConnection,
    private readonly onClosed: (count: number) => void,
  ) {}

  /** Called with the INFO of each poll. */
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
    this.fallback = { checks: 0, sinceMs: 0, waitMs: FIRST_FALLBACK_WAIT_MS };
    this.watch();
  }

  private watch(): void {
    this.watchEndsAtMs = performance.now() + WATCH_MS;
    if (!this.watching) void this.keepChecking();
  }

  private async keepChecking(): Promise<void> {
    this.watching = true;
    let waitMs = CHECK_INTERVAL_MS;
    do {
      await sleep(waitMs, undefined, { ref: false });
      const startedAtMs = performance.now();
      // Errors are ignored here, because the core reports a Redis that does not answer.
      await this.check().catch(() => {});
      waitMs = Math.min(WATCH_MS, Math.max(CHECK_INTERVAL_MS, WAIT_FACTOR * (performance.now() - startedAtMs)));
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
    const identified = this.identifyWriters(clients, writes);
    if (identified.length > 0) this.fallback.checks = 0;
    const suspects = identified.length > 0 ? identified : this.advanceFallback(clients, sinceMs);
    const writers = suspects.slice(0, MAX_CLOSED_PER_CHECK);
    if (this.takesWrites || writers.length === 0) return;
    await this.connection.ask(writers.map(({ id }): RedisCommand => ['CLIENT', 'KILL', 'ID', id]));
    this.onClosed(writers.length);
  }

  /**
   * The write commands among these. Reads are rejected too, for a missing password say. If the agent's user may not run
   * COMMAND INFO, all count as writes.
   */
  private async writesAmong(names: readonly string[]): Promise<string[]> {
    if (names.length === 0) return [];
    const [reply] = await this.connection.ask([['COMMAND', 'INFO', ...names]]);
    const entries = Array.isArray(reply) ? (reply as ([name: string, arity: number, flags: string[]] | null)[]) : [];
    return names.filter((name, at) => OUTER_COMMANDS.includes(name) || (entries[at]?.[2].includes('write') ?? true));
  }

  /** The clients whose last command was a refused write, or whose count of commands not run has risen. */
  private identifyWriters(clients: readonly ClientEntry[], writes: readonly string[]): ClientEntry[] {
    const earlier = this.notRun;
    const isSettled = ({ waiting, lastCommand }: ClientEntry): boolean => !waiting && !SETUP_COMMAND.test(lastCommand);
    this.notRun = new Map(clients.filter(isSettled).map(({ id, notRun }) => [id, notRun]));
    const wasRefused = ({ id }: ClientEntry): boolean => (this.notRun.get(id) ?? 0) > (earlier.get(id) ?? Infinity);
    return clients.filter((client) => writes.includes(client.lastCommand) || wasRefused(client));
  }

  /**
   * Counts a check that identified no writer. Gives the clients active since `sinceMs` if the fallback is due, or else
   * none. Only a Redis without `notRun` needs this: it keeps no trace of a client that follows each write with a read.
   */
  private advanceFallback(clients: readonly ClientEntry[], sinceMs: number): ClientEntry[] {
    const { fallback } = this;
    const nowMs = performance.now();
    if (clients.some(({ notRun }) => notRun !== null) || nowMs - this.writesEndedAtMs > FALLBACK_WINDOW_MS) return [];
    if (fallback.checks++ === 0) fallback.sinceMs = nowMs;
    if (fallback.checks < MIN_CHECKS_BEFORE_FALLBACK || nowMs - fallback.sinceMs < fallback.waitMs) return [];
    fallback.checks = 0;
    fallback.waitMs = Math.min(LONGEST_FALLBACK_WAIT_MS, 2 * fallback.waitMs);
    return clients.filter(({ idleSeconds }) => idleSeconds <= (nowMs - sinceMs) / 1000 + 1);
  }

  private async askText(commands: readonly RedisCommand[]): Promise<string> {
    const replies = await this.connection.ask(commands);
    throwIfRefused(replies);
    return replies.join('');
  }
}

/**
 * For a moment after Redis stops being the primary, a Service, a DNS answer or a load balancer still leads to it. So for
 * that moment Redis listens on loopback only, and the agent takes its other addresses and passes connections on to the
 * new primary. Nothing less will do: Celery and RQ workers exit on READONLY, and after one refused connection a Celery
 * worker before 5.4 takes no more tasks.
 */
import { networkInterfaces } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import type { Endpoint, RedisView } from '../../core/model/redis.ts';
import { configValue, describeReply } from './client.ts';
import type { RedisConnection } from './connection.ts';
import { Forwarder } from './forwarder.ts';

export interface DetourOptions {
  /** The loopback address and the port at which the agent reaches Redis. */
  readonly local: Endpoint;
  /** The addresses of Redis's configuration. Empty for all. */
  readonly binds: readonly string[];
  readonly durationMs: number;
  /** The agent starts Redis, and so can keep it from needing its addresses for a while. */
  readonly supervised: boolean;
  readonly onFailure: (reason: string) => void;
}

const ALL_ADDRESSES = '0.0.0.0 -::';
/** An optional address that no host has (RFC 5737). By it the next agent can tell that a `bind` is a detour's. */
const MARK = '-192.0.2.255';
const RETRY_MS = 1000;
/**
 * Clients that ask a Sentinel get this long to leave by themselves. node-redis reconnects to the old address meanwhile,
 * and when it leaves, repeats a command that it has sent there.
 */
const HEAD_START_MS = 250;

export class Detour {
  private readonly forwarder = new Forwarder();
  /** Whether the present Redis may be treated so. */
  private allowed = false;
  /** `standing-in`: Redis is down, so there is no `bind` to change. */
  private state: 'off' | 'on' | 'ending' | 'standing-in' = 'off';
  private standInEndsAtMs = -Infinity;
  private timer: NodeJS.Timeout | undefined;
  private primary: Endpoint | null = null;
  private leadTimer: NodeJS.Timeout | undefined;
  private windingDown: Promise<unknown> = Promise.resolve();
  private failures = 0;
  /** The value of `bind` to go back to. */
  private usualBind: string;
  private readonly detourBind: string;

  constructor(
    private readonly connection: RedisConnection,
    private readonly options: DetourOptions,
  ) {
    this.detourBind = `${options.local.host} ${MARK}`;
    this.usualBind = options.binds.join(' ') || ALL_ADDRESSES;
  }

  get progress(): RedisView['detour'] {
    return this.state === 'off' ? undefined : this.failures > 1 ? 'stuck' : 'on';
  }

  get isPossible(): boolean {
    return this.allowed && this.options.durationMs > 0;
  }

  /**
   * Called for each Redis process that is new to this agent. An earlier agent may have died during a detour, and all
   * that tells where Redis listened before is the configuration. So a Redis that departs from that gets no detour.
   */
  onServer(allowed: boolean): void {
    this.allowed = allowed && this.allowed;
    if (!allowed) return;
    this.connection.send(
      () => [['CONFIG', 'GET', 'bind']],
      (result) => {
        if (result.kind !== 'answered') return;
        const bind = configValue(result.replies[0]);
        const isLeftOver = bind === this.detourBind;
        this.allowed = isLeftOver || isDeepStrictEqual(addressesIn(bind), addressesIn(this.options.binds.join(' ')));
        if (!isLeftOver) return this.noteUsual(bind);
        this.state = 'on';
        void this.end();
      },
    );
  }

  /** The next Redis process needs its addresses. If that can wait, they serve a crashed primary's clients first. */
  onDown(wasPrimary: boolean): void {
    if (this.state === 'standing-in') return;
    if (this.state !== 'off') this.stopForwarding();
    this.state = 'off';
    this.failures = 0;
    if (!wasPrimary || !this.isPossible || !this.options.supervised) return;
    this.state = 'standing-in';
    this.standInEndsAtMs = performance.now() + this.options.durationMs;
    this.forwarder.listen(this.addressesToTake(), this.options.local.port);
  }

  /** How much longer the agent would like to stand in for a crashed Redis. */
  get standInMs(): number {
    return this.state === 'standing-in' ? Math.max(0, this.standInEndsAtMs - performance.now()) : 0;
  }

  /** Frees the addresses for a Redis that is about to start. */
  endStandIn(): void {
    if (this.state !== 'standing-in') return;
    this.stopForwarding();
    this.state = 'off';
  }

  /** Where the primary is, if it is another member and takes writes. */
  leadTo(primary: Endpoint | null): void {
    if (isDeepStrictEqual(primary, this.primary)) return;
    this.primary = primary;
    clearTimeout(this.leadTimer);
    this.forwarder.leadTo(null);
    if (primary) this.leadTimer = setTimeout(() => this.forwarder.leadTo(primary), HEAD_START_MS).unref();
  }

  /** Starts the detour, or its time afresh. It lasts `extraMs` longer than usual. */
  begin(extraMs = 0): void {
    if (!this.isPossible) return;
    this.endAfter(this.options.durationMs + extraMs);
    if (this.state === 'on') return;
    this.state = 'on';
    this.connection.send(
      () => [
        ['CONFIG', 'GET', 'bind'],
        ['CONFIG', 'SET', 'bind', this.detourBind],
      ],
      (result) => {
        if (result.kind !== 'answered') return;
        this.noteUsual(configValue(result.replies[0]));
        if (this.state !== 'on' || result.replies[1] !== 'OK') return;
        this.forwarder.listen(this.addressesToTake(), this.options.local.port);
      },
    );
  }

  /** Redis gets its addresses back before any command that is sent after this call. */
  async end(): Promise<void> {
    this.endStandIn();
    if (this.state === 'on') await this.restoreBind();
    await this.windingDown;
  }

  /** Redis 6.2 reports its default as an empty value, which it does not accept back. */
  private noteUsual(bind: string): void {
    if (bind !== '' && bind !== this.detourBind) this.usualBind = bind;
  }

  private async restoreBind(): Promise<void> {
    this.state = 'ending';
    this.stopForwarding();
    // One of the addresses may have left this host. A hyphen makes it optional.
    const bind = this.failures === 0 ? this.usualBind : this.usualBind.replace(/(^| )-?/g, '$1-');
    const [reply] = await this.connection.ask([['CONFIG', 'SET', 'bind', bind]]).catch((error: unknown) => [error]);
    if (this.state !== 'ending') return;
    this.state = reply === 'OK' ? 'off' : 'on';
    this.failures = reply === 'OK' ? 0 : this.failures + 1;
    if (this.failures > 1) this.options.onFailure(describeReply(reply));
    if (this.failures > 0) this.endAfter(this.failures > 1 ? RETRY_MS : 0);
  }

  private stopForwarding(): void {
    clearTimeout(this.timer);
    this.forwarder.stopListening();
    this.windingDown = this.forwarder.windDown();
  }

  private endAfter(delayMs: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.end(), delayMs).unref();
  }

  /** A wildcard would collide with Redis's loopback address, so it stands for each of the host's addresses. */
  private addressesToTake(): string[] {
    const own = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
    const ofFamily = (wanted: string): string[] =>
      own.filter(({ family, scopeid }) => family === wanted && !scopeid).map(({ address }) => address);
    const wildcards: Record<string, string[]> = { '0.0.0.0': ofFamily('IPv4'), '::': ofFamily('IPv6') };
    return addressesIn(this.usualBind)
      .flatMap((address) => wildcards[address] ?? address)
      .filter((address) => address !== this.options.local.host);
  }
}

/** The addresses in a value of `bind`, each in one spelling. */
function addressesIn(bind: string): string[] {
  const words = (bind || ALL_ADDRESSES).split(' ').map((word) => word.replace(/^-/, ''));
  return words.map((word) => (word === '*' ? '0.0.0.0' : word === '::*' ? '::' : word));
}

/**
 * For a moment after Redis stops being the primary, a Service, a DNS answer or a load balancer still leads to it. So for
 * that moment Redis listens on loopback only, and the agent takes its other addresses and passes connections on to the
 * new primary. Nothing less will do: Celery and RQ workers exit on READONLY, and after one refused connection a Celery
 * worker before 5.4 takes no more tasks.
 */
import { networkInterfaces } from 'node:os';
import type { Endpoint } from '../core/redis.ts';
import { configValue, describeReply } from './client.ts';
import type { Connection } from './connection.ts';
import { Forwarder } from './forwarder.ts';

export interface DetourOptions {
  /** The loopback address and the port at which the agent reaches Redis. */
  readonly local: Endpoint;
  /** The addresses of Redis's configuration. Empty for all. */
  readonly binds: readonly string[];
  readonly durationMs: number;
  readonly onFailure: (reason: string) => void;
}

const RETRY_MS = 1000;

export class Detour {
  private readonly forwarder = new Forwarder();
  /** Whether the present Redis may be treated so. */
  private allowed = false;
  private state: 'off' | 'on' | 'ending' = 'off';
  private timer: NodeJS.Timeout | undefined;
  private windingDown: Promise<unknown> = Promise.resolve();
  private usualBind: string;
  /** Nobody writes a lone address with the mark for "optional", so the next agent can tell that this is our doing. */
  private readonly detourBind: string;

  constructor(
    private readonly connection: Connection,
    private readonly options: DetourOptions,
  ) {
    this.detourBind = `-${options.local.host}`;
    this.usualBind = options.binds.map((address) => `-${address}`).join(' ') || '* -::*';
  }

  get isOn(): boolean {
    return this.state !== 'off';
  }

  get isPossible(): boolean {
    return this.allowed && this.options.durationMs > 0;
  }

  /** Called for each Redis process that is new to this agent. An earlier agent may have died during a detour. */
  onServer(allowed: boolean): void {
    this.allowed = allowed;
    this.connection.send(
      () => [['CONFIG', 'GET', 'bind']],
      (result) => {
        if (result.kind !== 'answered' || configValue(result.replies[0]) !== this.detourBind || this.isOn) return;
        this.state = 'on';
        void this.end();
      },
    );
  }

  /** The next Redis process needs its addresses. */
  onDown(): void {
    if (this.isOn) this.stopForwarding();
    this.state = 'off';
  }

  /** Where the primary is, if it is another member and takes writes. */
  leadTo(primary: Endpoint | null): void {
    this.forwarder.leadTo(primary);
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
        // Redis 6.2 reports its default as an empty value, which it does not accept back.
        const before = configValue(result.replies[0]);
        if (before !== '' && before !== this.detourBind) this.usualBind = before;
        if (this.state !== 'on' || result.replies[1] !== 'OK') return;
        this.forwarder.listen(this.addressesToTake(), this.options.local.port);
      },
    );
  }

  /** Redis gets its addresses back before any command that is sent after this call. */
  async end(): Promise<void> {
    if (this.state === 'on') await this.restoreBind();
    await this.windingDown;
  }

  private async restoreBind(): Promise<void> {
    this.state = 'ending';
    this.stopForwarding();
    const [reply] = await this.connection
      .ask([['CONFIG', 'SET', 'bind', this.usualBind]])
      .catch((error: unknown) => [error]);
    if (this.state !== 'ending') return;
    this.state = reply === 'OK' ? 'off' : 'on';
    if (this.state === 'off') return;
    this.options.onFailure(describeReply(reply));
    this.endAfter(RETRY_MS);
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
    const addresses = this.usualBind.split(' ').flatMap((word) => {
      const address = word.replace(/^-/, '');
      if (address === '*' || address === '0.0.0.0') return ofFamily('IPv4');
      return address === '::*' || address === '::' ? ofFamily('IPv6') : [address];
    });
    return addresses.filter((address) => address !== this.options.local.host);
  }
}

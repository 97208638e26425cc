import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from 'node:tls';
import type { PrimaryNews } from '../../adapters/formats/proxy-link.ts';
import { describeReply } from '../../adapters/redis/client.ts';
import { ProxyControl } from '../../adapters/redis/proxy-control.ts';
import { withDeadline } from '../../base/deadline.ts';
import { dnsCache } from '../../base/dns-cache.ts';
import { Reconciler } from '../../base/reconciler.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { Endpoint } from '../../core/model/redis.ts';

export interface RedisAddress extends Endpoint {
  readonly tls: ConnectionOptions | undefined;
  readonly connectTimeoutMs: number;
}

export interface PrimaryOptions {
  readonly news: PrimaryNews;
  readonly groupId: string;
  /** The group's failure timeout, T. */
  readonly timeoutMs: number;
  readonly keyring: Pick<Keyring, 'current'>;
  /** Readies a new connection's Redis for clients. */
  readonly prepare: (control: ProxyControl) => Promise<void>;
  readonly onChange: () => void;
}

const BACKOFF = { firstMs: 5, longestMs: 200 };
/** The wait after Redis has refused a barrier, as it does while a script keeps it busy. */
const REFUSED_BARRIER_MS = 20;

/** The primary of one epoch, as the proxy's own connections find it. They are made again for as long as it is wanted. */
export class Primary {
  /** Null unless the connections are up. */
  control: ProxyControl | null = null;
  /** Set once Redis has left a PING unanswered for T/5. To send it more would only put more writes in doubt. */
  silentSinceMs: number | null = null;
  /** Redis takes the proxy's connections only because they come from loopback. */
  isProtected = false;
  /** Why the last attempt to connect has failed. */
  failure = 'it has not answered yet';
  private host = '';
  private attempts = 0;
  private ping: Promise<boolean> | null = null;
  private readonly stopping = new AbortController();
  private readonly reconciler = new Reconciler({
    backoff: BACKOFF,
    pass: () => this.connect(),
    onError: (error) => (this.failure = describeReply(error)),
  });

  constructor(readonly options: PrimaryOptions) {
    this.wake();
  }

  /** Where the own connections lead, so that clients' connections reach the same host. */
  get address(): RedisAddress | null {
    const { news, keyring, timeoutMs } = this.options;
    return (
      this.control && {
        host: this.host,
        port: news.port,
        tls: keyring.current.tls?.toMember,
        connectTimeoutMs: timeoutMs,
      }
    );
  }

  /** Connects at once, if that is needed. */
  wake(): void {
    if (!this.control) this.reconciler.wake();
  }

  /** Whether the own connections are still open, by a PING that is sent after this call. Callers in one turn share it. */
  isStillThere(): Promise<boolean> {
    const { control } = this;
    return (this.ping ??= new Promise(setImmediate).then(() => {
      this.ping = null;
      return control?.ping() ?? false;
    }));
  }

  /** Null while there is no connection. */
  async confirm(replicas: number): Promise<boolean | null> {
    return this.control?.confirm(replicas).catch(() => sleep(REFUSED_BARRIER_MS, false)) ?? null;
  }

  stop(): void {
    this.stopping.abort();
    void this.reconciler.stop();
    this.control?.close();
    this.control = null;
  }

  private async connect(): Promise<null> {
    if (this.control) return null;
    const { news, groupId, keyring, timeoutMs, prepare, onChange } = this.options;
    const hosts = await dnsCache.resolve(news.host);
    const host = hosts[this.attempts++ % hosts.length];
    if (host === undefined) throw new Error(`the name ${news.host} does not resolve`);
    const control = new ProxyControl({ ...news, host, groupId }, keyring.current);
    try {
      await withDeadline(timeoutMs, () => control.open().then(() => prepare(control)), this.stopping.signal);
    } catch (error) {
      control.close();
      throw error;
    }
    this.host = host;
    this.control = control;
    this.isProtected = control.isProtected;
    this.silentSinceMs = null;
    void control.closed.then(() => this.onClosed(control));
    void this.keepChecking(control);
    onChange();
    return null;
  }

  private onClosed(control: ProxyControl): void {
    control.close();
    if (this.control !== control) return;
    this.control = null;
    this.failure = 'it has closed the connection';
    this.wake();
    this.options.onChange();
  }

  /** A connection whose packets are dropped may take minutes to fail or recover, so it is replaced after 5 T of silence. */
  private async keepChecking(control: ProxyControl): Promise<void> {
    const { timeoutMs, onChange } = this.options;
    const setSilent = (sinceMs: number | null): void => {
      if (this.control !== control || this.silentSinceMs === sinceMs) return;
      this.silentSinceMs = sinceMs;
      onChange();
    };
    while (this.control === control) {
      const overdue = setTimeout(setSilent, timeoutMs / 5, performance.now());
      const lost = setTimeout(() => this.onClosed(control), 5 * timeoutMs);
      const isAnswered = await control.ping();
      clearTimeout(overdue);
      clearTimeout(lost);
      if (isAnswered) setSilent(null);
      await sleep(timeoutMs / 5, undefined, { ref: false });
    }
  }
}

import { isDeepStrictEqual } from 'node:util';
import { BEATS_PER_TIMEOUT, proxyMessageSchema, type ProxyMessage } from '../../adapters/formats/proxy-link.ts';
import type { PeerConnection } from '../../adapters/peers/handshake.ts';
import { valueOf } from '../../adapters/redis-conf/user-conf.ts';
import { descriptorsFor } from '../../base/descriptors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { FeatureContext } from '../feature.ts';
import { newsOf } from './news.ts';

/** Each change goes to every proxy, on the thread that runs the election. */
const MAX_PROXIES = descriptorsFor('proxies', 512);

interface LinkedProxy {
  said: ProxyMessage;
  unansweredBeats: number;
}

/** The links that proxies have opened to this agent. */
export class ProxyLinks {
  strict: boolean;
  private readonly proxies = new Map<PeerConnection, LinkedProxy>();
  private readonly repeats = new LogRateLimiter();
  private readonly asksForCertificates: boolean;
  private beatTimer: NodeJS.Timeout | undefined;
  private handover = 0;
  private handingOver = false;
  private lastNews = '';
  private busy = 0;

  constructor(private readonly context: FeatureContext) {
    const { settings, redisPlan } = context;
    const inUserConf = valueOf(redisPlan.directives, 'tls-auth-clients')?.toLowerCase() === 'yes';
    this.asksForCertificates = keyringOf(settings).current.tls !== null && (settings.tlsAuthClients || inUserConf);
    this.strict = settings.strict;
  }

  add(connection: PeerConnection): void {
    const { channel } = connection;
    if (this.proxies.size >= MAX_PROXIES) {
      if (this.repeats.admit('full')) this.context.log.warn(`Refused a proxy, since ${MAX_PROXIES} are linked.`);
      return channel.close();
    }
    const proxy: LinkedProxy = { said: { readyFor: null, barrierClientId: null }, unansweredBeats: 0 };
    this.proxies.set(connection, proxy);
    channel.send(this.messageFor(this.context.status()));
    this.tellCore();
    this.beatTimer ??= this.scheduleBeat();
    channel.listen({
      onMessage: (message) => {
        const before = proxy.said;
        proxy.said = proxyMessageSchema.parse(message);
        proxy.unansweredBeats = 0;
        if (!isDeepStrictEqual(proxy.said, before)) this.tellCore();
      },
      onClose: () => {
        this.proxies.delete(connection);
        this.tellCore();
      },
    });
  }

  onStatus(status: MemberStatus): void {
    if (status.handingOver && !this.handingOver) this.handover++;
    this.handingOver = status.handingOver;
    if (this.proxies.size === 0) return;
    this.tellCore();
    const message = this.messageFor(status);
    const text = JSON.stringify(message);
    if (text !== this.lastNews) for (const { channel } of this.proxies.keys()) channel.send(message);
    this.lastNews = text;
  }

  close(): void {
    clearTimeout(this.beatTimer);
    for (const { channel } of this.proxies.keys()) channel.close();
  }

  private messageFor(status: MemberStatus): object {
    const { strict, asksForCertificates, handover, handingOver } = this;
    // The status of this moment may be a step ahead of the last one that was announced, and so of `handover`.
    return { news: newsOf({ ...status, handingOver }, { strict, asksForCertificates, handover }) };
  }

  private tellCore(): void {
    const said = [...this.proxies.values()].map((proxy) => proxy.said);
    const busy = said.filter(({ readyFor }) => !this.handingOver || readyFor !== this.handover).length;
    if (busy !== this.busy) this.context.observeProxies({ kind: 'proxies', busy });
    this.busy = busy;
    this.context.setBarrierClients(said.flatMap(({ barrierClientId }) => barrierClientId ?? []));
  }

  private scheduleBeat(): NodeJS.Timeout {
    const { settings } = this.context;
    const timeoutMs = this.context.status().record?.timeoutMs ?? settings.failureTimeoutMs;
    return setTimeout(() => this.beat(), timeoutMs / BEATS_PER_TIMEOUT).unref();
  }

  /** A proxy that has not answered for T is dropped, so that no handover waits for it. */
  private beat(): void {
    const { secrets } = keyringOf(this.context.settings).current;
    const message = this.messageFor(this.context.status());
    this.lastNews = JSON.stringify(message);
    for (const [{ channel, secret }, proxy] of this.proxies) {
      if (++proxy.unansweredBeats > BEATS_PER_TIMEOUT || !secrets.includes(secret)) channel.close();
      else channel.send(message);
    }
    this.beatTimer = this.proxies.size > 0 ? this.scheduleBeat() : undefined;
  }
}

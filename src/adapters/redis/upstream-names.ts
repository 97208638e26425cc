import { isIP } from 'node:net';
import { isParked, type DesiredRedisState, type RedisView } from '../../core/model/redis.ts';
import type { DnsCache } from '../../base/dns-cache.ts';

/**
 * Replaces the primary's host name by an address in desired states, and the address by the name in views, since the
 * core knows only the name. Given a name, Redis would resolve it on its main thread as soon as its primary died, and
 * slow DNS would then keep it from sealing.
 */
export class UpstreamNames {
  private given: { readonly name: string; readonly address: string; readonly user: string } | null = null;
  private view: RedisView | null = null;

  constructor(private readonly resolver: DnsCache) {}

  /** The desired state as Redis should get it, or null while the name of its upstream has no address. */
  toRedis(desired: DesiredRedisState): DesiredRedisState | null {
    // `given` is kept, because views that are still on their way need it.
    if (desired.kind !== 'replica') return desired;
    if (isIP(desired.upstream.host)) {
      this.given = null;
      return desired;
    }
    const { view } = this;
    const name = desired.upstream.host;
    const known = this.resolver.known(name);
    // The address in use is preferred, since another would cut the link. The link may be older than this agent.
    const inUse = view?.user === desired.user && !isParked(view) ? view.upstream?.host : undefined;
    const keeps = inUse !== undefined && isIP(inUse) && (view?.linked || known.length === 0 || known.includes(inUse));
    const address = keeps ? inUse : known[0];
    if (address === undefined) return null;
    this.given = { name, address, user: desired.user };
    return { ...desired, upstream: { ...desired.upstream, host: address } };
  }

  /** An address to which the name no longer resolves is not translated, so that the core sees it and steers again. */
  toCore(view: RedisView): RedisView {
    this.view = view;
    const { given } = this;
    if (!given || view.upstream?.host !== given.address || view.user !== given.user) return view;
    const known = view.linked ? [] : this.resolver.known(given.name);
    if (known.length > 0 && !known.includes(given.address)) return view;
    return { ...view, upstream: { ...view.upstream, host: given.name } };
  }
}

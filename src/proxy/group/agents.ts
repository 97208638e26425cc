import { isIP } from 'node:net';
import type { GroupNews } from '../../adapters/formats/proxy-link.ts';
import { formatAddress } from '../../base/address.ts';
import { dnsCache } from '../../base/dns-cache.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { AgentLink, type AgentLinkOptions } from './agent-link.ts';

const MAX_LINKS = 64;

/** The links to a group's agents: to every address of the configured names, and to each member that they tell of. */
export class Agents {
  private readonly links = new Map<string, AgentLink>();

  constructor(
    private readonly seeds: readonly Endpoint[],
    private readonly options: AgentLinkOptions,
  ) {}

  /** The last news of each agent that is heard. */
  heard(): GroupNews[] {
    return this.all().flatMap(({ news }) => news ?? []);
  }

  /** The configured names that have no address. */
  unresolved(): string[] {
    return this.seeds.map(({ host }) => host).filter((host) => addressesOf(host).length === 0);
  }

  all(): AgentLink[] {
    return [...this.links.values()];
  }

  /** Opens and closes links, as members and their addresses come and go. */
  follow(news: GroupNews | null): void {
    const members = news?.agents.map(({ host, httpPort }) => ({ host, port: httpPort })) ?? [];
    const endpoints = [...members, ...this.seeds].flatMap(({ host, port }) =>
      addressesOf(host).map((address) => [formatAddress(address, port), { host: address, port }] as const),
    );
    const wanted = new Map(endpoints.slice(0, MAX_LINKS));
    for (const [id, endpoint] of wanted)
      if (!this.links.has(id)) this.links.set(id, new AgentLink(endpoint, this.options));
    for (const [id, link] of this.links) {
      if (wanted.has(id)) continue;
      this.links.delete(id);
      link.stop();
    }
  }

  onTick(tickMs: number): void {
    for (const link of this.links.values()) link.onTick(tickMs);
  }

  stop(): void {
    for (const link of this.links.values()) link.stop();
  }
}

function addressesOf(host: string): readonly string[] {
  return isIP(host) ? [host] : dnsCache.known(host);
}

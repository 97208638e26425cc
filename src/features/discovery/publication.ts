import type { DiscoveryView } from './view.ts';

/** One thing that discovery keeps up to date in Kubernetes or Consul. */
export interface Publication {
  /** For messages: "the labels of the pods". */
  readonly subject: string;
  /** Reads what is published, and writes only what differs. Gives false after a lost race, and is then called again. */
  reconcile(view: DiscoveryView): Promise<boolean>;
}

/** The primary's listing. Clients wait for it after a failover, so a new primary publishes it at once. */
export interface PrimaryPublication extends Publication {
  /**
   * Whether the setup asks for this listing, as far as the passes have shown. A group whose clients all use the proxy or
   * the Sentinel port needs none. Once `wanted`, it stays so: a listing that vanishes has clients.
   */
  readonly demand: Demand;
  /** For remedies: how to do without this listing, and what else goes with it. */
  readonly optOut: string;
}

export type Demand = 'unknown' | 'unwanted' | 'wanted';

export function namesPrimary(publication: Publication): publication is PrimaryPublication {
  return 'demand' in publication;
}

/** The publications for one kind of store, and the connections that they share. */
export interface Publisher {
  readonly publications: readonly Publication[];
  /** As for a `Store`. */
  hurryWhile?(isUrgent: () => boolean): void;
  close(): void;
}

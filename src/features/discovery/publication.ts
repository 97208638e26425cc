import type { DiscoveryView } from './view.ts';

/** One thing that discovery keeps up to date in Kubernetes or Consul. */
export interface Publication {
  /** For messages: "the labels of the pods". */
  readonly subject: string;
  /** Set on the primary's listing. Clients wait for it after a failover, so a new primary publishes it at once. */
  readonly namesPrimary?: boolean;
  /** Reads what is published, and writes only what differs. Gives false after a lost race, and is then called again. */
  reconcile(view: DiscoveryView): Promise<boolean>;
}

/** The publications for one kind of store, and the connections that they share. */
export interface Publisher {
  readonly publications: readonly Publication[];
  /** As for a `Store`. */
  hurryWhile?(isUrgent: () => boolean): void;
  close(): void;
}

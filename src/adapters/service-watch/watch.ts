import { UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Settings } from '../../config/schema.ts';
import { storeKindOf } from '../../config/store-kind.ts';
import { Watches } from '../../base/watches.ts';

export interface WatchedService {
  readonly service: string;
  /** On Kubernetes only. The default is the agent's namespace. */
  readonly namespace?: string | undefined;
  /** On Consul, only the instances with this tag. */
  readonly tag?: string | undefined;
}

/** Watches a service in Kubernetes or in Consul. */
export interface EndpointSource {
  /** Reports the healthy endpoints, and then their changes for a bounded time. */
  watchRound(report: (endpoints: readonly Endpoint[]) => void, signal: AbortSignal): Promise<void>;
  close(): void;
}

/**
 * Reports another service's healthy endpoints, sorted: the present ones, and then each real change, until `signal`
 * aborts. It resolves once the watch has begun, and from then on retries by itself after each error.
 */
export async function watchService(
  settings: Pick<Settings, 'store' | 'namespace'>,
  name: string | WatchedService,
  onChange: (endpoints: readonly Endpoint[]) => void,
  signal: AbortSignal,
  onError: (error: unknown) => void = () => {},
): Promise<void> {
  const source = await openSource(settings, typeof name === 'string' ? { service: name } : name);
  if (signal.aborted) return source.close();
  signal.addEventListener('abort', () => source.close(), { once: true });

  const watches = new Watches<Listing>((report, round) =>
    source.watchRound((found) => report(listingOf(found)), round),
  );
  // After an error, a watch reports its value again even if nothing has changed.
  let reportedVersion: string | null = null;
  const onListing = ({ endpoints, version }: Listing): void => {
    if (version === reportedVersion) return;
    reportedVersion = version;
    onChange(endpoints);
  };
  watches.start(onListing, onError, signal);
}

interface Listing {
  readonly endpoints: readonly Endpoint[];
  readonly version: string;
}

function listingOf(found: readonly Endpoint[]): Listing {
  const unique = new Map(found.map((endpoint) => [`${endpoint.host} ${endpoint.port}`, endpoint]));
  const sorted = [...unique].sort(([a], [b]) => (a < b ? -1 : 1));
  return { endpoints: sorted.map(([, endpoint]) => endpoint), version: sorted.map(([key]) => key).join() };
}

async function openSource(
  { store = '', namespace }: Pick<Settings, 'store' | 'namespace'>,
  watched: WatchedService,
): Promise<EndpointSource> {
  const { service, tag } = watched;
  // The name becomes part of a path or a selector.
  if (!/^[a-z0-9][\w.-]{0,252}$/i.test(service)) {
    throw new UserError(
      `${JSON.stringify(service.slice(0, 80))} cannot name a service.`,
      'Use letters, digits and dashes, such as "orders-db".',
    );
  }
  const kind = storeKindOf(store);
  if (kind === 'consul') {
    return (await import('./consul.ts')).openSource(store, service, tag);
  }
  if (kind === 'kubernetes') {
    return (await import('./kubernetes.ts')).openSource(watched.namespace ?? namespace, service);
  }
  throw new UserError(
    `Cannot watch the service ${service}: this store has no services.`,
    'Set AUTOPILOT_STORE to kubernetes or consul://host:port, or remove the watch.',
  );
}

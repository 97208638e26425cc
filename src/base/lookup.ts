import dns, { type LookupAddress, type LookupOptions } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { withDeadline } from './deadline.ts';

const PATIENCE_MS = 200;

type Resolve = (host: string, options: LookupOptions) => Promise<LookupAddress[]>;

const systemResolve: Resolve = (host, options) => dns.promises.lookup(host, { ...options, all: true });

/**
 * Looks up one server's name for new connections. A system look-up holds a pool thread and cannot be cancelled, so only
 * one runs at a time. When it is slow or fails, the last answer serves: an outage of DNS need not be one of the store.
 */
export function patientLookup(resolve: Resolve = systemResolve): LookupFunction {
  let pending: Promise<LookupAddress[]> | null = null;
  let last: LookupAddress[] | null = null;

  return (host, options, callback) => {
    const fresh = (pending ??= resolve(host, options)
      .then((addresses) => (last = addresses))
      .finally(() => (pending = null)));
    const known = last;
    const answer = known ? withDeadline(PATIENCE_MS, () => fresh).catch(() => known) : fresh;
    answer.then(
      (addresses) => {
        const [first] = addresses;
        if (options.all || !first) callback(null, addresses);
        else callback(null, first.address, first.family);
      },
      (error: NodeJS.ErrnoException) => callback(error, []),
    );
  };
}

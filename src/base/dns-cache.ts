import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { withDeadline } from './deadline.ts';

/** A background refresh is not repeated within this time. */
const FRESH_MS = 1000;
/** How long a new connection waits for DNS when the name has resolved before. */
const CONNECT_WAIT_MS = 200;
const MAX_NAMES = 256;

type Addresses = readonly string[];

interface CacheEntry {
  /** The last answer, in the system's order. */
  addresses: Addresses;
  queriedAtMs: number;
  pending: Promise<Addresses> | null;
}

async function systemLookup(host: string): Promise<string[]> {
  return (await lookup(host, { all: true })).map(({ address }) => address);
}

/** Remembers what names resolved to, so that slow or failing DNS delays nothing that has worked before. */
export class DnsCache {
  private readonly entries = new Map<string, CacheEntry>();

  constructor(private readonly lookUp: (host: string) => Promise<string[]> = systemLookup) {}

  /** Gives the last known addresses, which may be none, and refreshes them in the background. */
  known(host: string): Addresses {
    return ipv4First(this.refreshIfStale(host).addresses);
  }

  /** Like `known`, but waits for DNS if the name has never resolved. */
  readonly resolve = async (host: string): Promise<Addresses> => {
    if (isIP(host)) return [host];
    const entry = this.refreshIfStale(host);
    if (entry.addresses.length === 0) await entry.pending?.catch(() => {});
    return ipv4First(entry.addresses);
  };

  /** For a name whose addresses come and go: waits up to `waitMs` for a new answer, and then gives the last known. */
  async resolveAfresh(host: string, waitMs: number): Promise<Addresses> {
    if (isIP(host)) return [host];
    const entry = this.refreshIfStale(host);
    const timeout = new Promise((resolve) => setTimeout(resolve, waitMs).unref());
    await Promise.race([entry.pending, timeout]).catch(() => {});
    return ipv4First(entry.addresses);
  }

  /**
   * Asks DNS, and rejects if that fails. A system look-up cannot be cancelled and holds a thread that file access
   * needs too, so callers share the one that is under way for a name.
   */
  query(host: string): Promise<Addresses> {
    const entry = this.entryOf(host);
    if (entry.pending) return entry.pending;
    entry.queriedAtMs = performance.now();
    return (entry.pending = this.lookUp(host)
      .then((addresses) => (entry.addresses = addresses))
      .finally(() => (entry.pending = null)));
  }

  /** The `lookup` option of a socket. It asks DNS each time, and uses the last answer if DNS is slow or fails. */
  readonly socketLookup: LookupFunction = (host, options, callback) => {
    const last = this.entryOf(host).addresses;
    const fresh = this.query(host);
    const answer = last.length > 0 ? withDeadline(CONNECT_WAIT_MS, () => fresh).catch(() => last) : fresh;
    answer.then(
      (addresses) => {
        const all = addresses.map((address) => ({ address, family: isIP(address) }));
        const [first] = all;
        if (options.all || !first) callback(null, all);
        else callback(null, first.address, first.family);
      },
      (error: NodeJS.ErrnoException) => callback(error, []),
    );
  };

  private refreshIfStale(host: string): CacheEntry {
    const entry = this.entryOf(host);
    if (performance.now() - entry.queriedAtMs >= FRESH_MS) this.query(host).catch(() => {});
    return entry;
  }

  /** Moves the name to the end of the map, so that the least recently used name is the one evicted. */
  private entryOf(host: string): CacheEntry {
    const entry = this.entries.get(host) ?? { addresses: [], queriedAtMs: -Infinity, pending: null };
    this.entries.delete(host);
    this.entries.set(host, entry);
    if (this.entries.size > MAX_NAMES) this.entries.delete(this.entries.keys().next().value as string);
    return entry;
  }
}

/** The process's cache, which serves the peers, Redis's upstream and the connections to the store. */
export const dnsCache = new DnsCache();

/** A server that listens on only one IP family mostly listens on IPv4. */
function ipv4First(addresses: Addresses): Addresses {
  return [...addresses].sort((a, b) => isIP(a) - isIP(b));
}

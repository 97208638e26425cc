import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';

const FRESH_MS = 1000;
const MAX_NAMES = 256;

interface Entry {
  addresses: readonly string[];
  askedAtMs: number;
  asking: Promise<void> | null;
}

/** IPv4 first, since a server that listens on one family only mostly listens on that. */
async function systemLookup(host: string): Promise<string[]> {
  const found = await lookup(host, { all: true });
  return found.sort((a, b) => a.family - b.family).map(({ address }) => address);
}

/** Shared, so that a name that the peers have looked up is known when Redis must follow it. */
const systemEntries = new Map<string, Entry>();

/** Remembers what names resolved to, so that slow or failing DNS delays nothing that has worked before. */
export class DnsCache {
  private readonly entries: Map<string, Entry>;

  constructor(private readonly lookUp: (host: string) => Promise<string[]> = systemLookup) {
    this.entries = lookUp === systemLookup ? systemEntries : new Map();
  }

  /** The last known addresses, which may be none. They are refreshed in the background. */
  known(name: string): readonly string[] {
    return this.refresh(name).addresses;
  }

  /** The last known addresses at once, refreshed in the background. Only a name that never resolved is waited for. */
  readonly resolve = async (host: string): Promise<readonly string[]> => {
    if (isIP(host)) return [host];
    const entry = this.refresh(host);
    if (entry.addresses.length === 0) await entry.asking;
    return entry.addresses;
  };

  /** For names whose addresses come and go: waits up to `patienceMs` for a new answer. */
  async resolveAfresh(host: string, patienceMs: number): Promise<readonly string[]> {
    if (isIP(host)) return [host];
    const entry = this.refresh(host);
    await Promise.race([entry.asking, new Promise((resolve) => setTimeout(resolve, patienceMs).unref())]);
    return entry.addresses;
  }

  /** One look-up per name at a time, as each holds a thread that file access needs too. */
  private refresh(host: string): Entry {
    const entry = this.entries.get(host) ?? { addresses: [], askedAtMs: -Infinity, asking: null };
    this.entries.delete(host);
    this.entries.set(host, entry);
    if (this.entries.size > MAX_NAMES) this.entries.delete(this.entries.keys().next().value as string);

    if (!entry.asking && performance.now() - entry.askedAtMs >= FRESH_MS) {
      entry.askedAtMs = performance.now();
      entry.asking = this.lookUp(host)
        .catch(() => entry.addresses)
        .then((addresses) => {
          entry.addresses = addresses;
          entry.asking = null;
        });
    }
    return entry;
  }
}

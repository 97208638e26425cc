import { BlockList, isIP } from 'node:net';
import { withoutBrackets } from '../../../base/address.ts';

/**
 * Whether a NO_PROXY list covers a host. Lists are written for curl and Go, so as there a name covers its subdomains,
 * and a range covers a host that is given as an address. Node's libraries for this lack one or both.
 */
export function isInNoProxy(list: string, hostname: string, port: number): boolean {
  const host = withoutBrackets(hostname.toLowerCase());
  return list
    .toLowerCase()
    .split(/[,\s]+/)
    .filter(Boolean)
    .some((entry) => {
      const [, name = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
      if (Number(onlyPort) !== port) return false;
      if (name === '*') return true;
      if (isIP(host)) return isInRange(host, withoutBrackets(name));
      return `.${host}`.endsWith(`.${name.replace(/^\*?\.?/, '')}`);
    });
}

/** A single address counts as a range too. */
function isInRange(address: string, range: string): boolean {
  const [family, allBits] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, start = '', bits = allBits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(start) !== isIP(address) || Number(bits) > allBits) return false;
  const subnet = new BlockList();
  subnet.addSubnet(start, Number(bits), family);
  return subnet.check(address, family);
}

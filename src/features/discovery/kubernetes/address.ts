import { lookup } from 'node:dns/promises';
import { isIP, isIPv6, SocketAddress } from 'node:net';
import { describeError, UserError } from '../../../base/errors.ts';
import { CALL_TIMEOUT_MS, withDeadline } from '../../../base/deadline.ts';
import type { Pod } from './pods.ts';

export function familyOf(address: string): 'IPv4' | 'IPv6' {
  return isIPv6(address) ? 'IPv6' : 'IPv4';
}

/** An EndpointSlice takes only IP addresses, and a Service uses only those of its own families. */
export class Addresses {
  /** A look-up holds a pool thread and cannot be cancelled, so a hung one is not joined by more. */
  private readonly pending = new Map<string, Promise<string[]>>();

  /** The pod comes before DNS, which gives the address of its predecessor for a while. Never empty. */
  async of(host: string, pod: Pod | null, families: readonly string[]): Promise<string[]> {
    const usable = (addresses: readonly string[]): string[] =>
      families.flatMap((family) => addresses.filter((address) => familyOf(address) === family)).map(canonical);
    const podIps = pod?.status.podIPs.map(({ ip }) => ip) ?? [];
    let found = isIP(host) ? usable([host]) : [];
    if (found.length === 0) found = usable(podIps);
    if (found.length === 0 && !isIP(host)) found = usable(await this.resolve(host));
    if (found.length > 0) return found;
    throw new UserError(
      `The primary at ${host} has no ${families.join(' or ')} address.`,
      "Make the Service's ipFamilies agree with AUTOPILOT_ADVERTISE.",
    );
  }

  private async resolve(host: string): Promise<string[]> {
    const answer =
      this.pending.get(host) ??
      lookup(host, { all: true })
        .then((found) => found.map(({ address }) => address))
        .finally(() => this.pending.delete(host));
    this.pending.set(host, answer);
    try {
      return await withDeadline(CALL_TIMEOUT_MS, () => answer);
    } catch (error) {
      throw new UserError(`Cannot look up ${host}: ${describeError(error)}.`, 'Check DNS and AUTOPILOT_ADVERTISE.');
    }
  }
}

/** The API refuses any other spelling of an IPv6 address. */
function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

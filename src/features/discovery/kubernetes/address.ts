import { isIP, isIPv6, SocketAddress } from 'node:net';
import { describeError, UserError } from '../../../base/errors.ts';
import { CALL_TIMEOUT_MS, withDeadline } from '../../../base/deadline.ts';
import { dnsCache } from '../../../base/dns-cache.ts';
import type { MemberPod } from './pods.ts';

export function familyOf(address: string): 'IPv4' | 'IPv6' {
  return isIPv6(address) ? 'IPv6' : 'IPv4';
}

/**
 * The addresses under which a Service can list `host`: at least one. An EndpointSlice takes only IP addresses, and a
 * Service uses only those of its own families. The pod's addresses come before DNS, because for a while DNS still
 * gives the address of the pod that it replaced.
 */
export async function endpointAddresses(
  host: string,
  pod: MemberPod | null,
  families: readonly string[],
): Promise<string[]> {
  const usable = (addresses: readonly string[]): string[] =>
    families.flatMap((family) => addresses.filter((address) => familyOf(address) === family)).map(canonical);
  const podIps = pod?.status.podIPs.map(({ ip }) => ip) ?? [];
  let found = isIP(host) ? usable([host]) : [];
  if (found.length === 0) found = usable(podIps);
  if (found.length === 0 && !isIP(host)) found = usable(await resolve(host));
  if (found.length > 0) return found;
  throw new UserError(
    `The primary at ${host} has no ${families.join(' or ')} address.`,
    "Make the Service's ipFamilies agree with AUTOPILOT_ADVERTISE.",
  );
}

async function resolve(host: string): Promise<readonly string[]> {
  try {
    return await withDeadline(CALL_TIMEOUT_MS, () => dnsCache.query(host));
  } catch (error) {
    throw new UserError(`Cannot look up ${host}: ${describeError(error)}.`, 'Check DNS and AUTOPILOT_ADVERTISE.');
  }
}

/** The API refuses any other spelling of an IPv6 address. */
function canonical(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}

/** To Redis, every client has the proxy's address and the proxy's certificate. So the proxy makes Redis's checks of those. */
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { isLoopback } from '../../base/address.ts';

export interface AdmissionFacts {
  readonly isFull: boolean;
  /** Redis has no password, and takes connections only from its own host, where the proxy is. */
  readonly isProtected: boolean;
  readonly asksForCertificates: boolean;
}

/** The error with which a new connection is refused, or null. */
export function refusalOf(client: Socket, { isFull, isProtected, asksForCertificates }: AdmissionFacts): string | null {
  if (isFull) return 'ERR max number of clients reached';
  if (isProtected && !isLoopback(client.remoteAddress ?? '')) {
    return 'DENIED Redis is in protected mode, so its proxy takes clients only from this host. Give the group a password.';
  }
  if (asksForCertificates && !(client instanceof TLSSocket && client.authorized)) {
    return "DENIED Redis asks its clients for certificates, and its proxy does not. Set the proxy's tlsAuthClients.";
  }
  return null;
}

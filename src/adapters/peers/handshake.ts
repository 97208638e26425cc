/**
 * The HTTP Upgrade and its answer each carry a nonce. The keys of both directions come from the secret, the group's
 * name and both nonces, so a valid first frame is the response to the other side's challenge. The dialer sends the
 * first frame, so that a stranger who connects to an agent gets nothing from which to guess the secret.
 */
import { createHmac, randomBytes } from 'node:crypto';
import { request, type IncomingMessage } from 'node:http';
import { connect, type Socket } from 'node:net';
import { connect as connectSecurely, TLSSocket } from 'node:tls';
import * as z from 'zod';
import { errorCode } from '../../base/errors.ts';
import type { AgentAddress } from '../../core/model/record.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { Tls } from '../../config/credentials/tls.ts';
import { Channel, PeerError } from './channel.ts';
import { FrameReader, FrameWriter } from './frames.ts';

export const PROTOCOL = 'redis-autopilot/1';
export const PEER_PATH = '/peer';
export const NONCE_HEADER = 'autopilot-nonce';

/** Something that is no agent has answered the Upgrade. It says nothing about secrets or TLS. */
export class InterceptedError extends PeerError {
  constructor(status: number | undefined, server: string | undefined) {
    const who = server ? `the server ${JSON.stringify(server.slice(0, 40))}` : 'something';
    super(
      `${who}, which is no agent, answers the upgrade to ${PROTOCOL} with HTTP ${status}. ` +
        'A proxy or a service mesh must pass this port on as plain TCP: on Kubernetes, give it appProtocol: tcp in every Service',
    );
  }
}

export interface Identity {
  readonly group: string;
  readonly name: string;
  readonly incarnation: string;
  /** Missing for a command such as `doctor`, which only asks for the record. */
  readonly address?: AgentAddress;
  readonly keyring: Pick<Keyring, 'current'>;
  readonly isProxy?: boolean;
}

const helloSchema = z.object({
  name: z.string().min(1),
  incarnation: z.string(),
  /** The address that the dialer advertises. Agents of the first release give none. */
  address: z.object({ host: z.string(), httpPort: z.number() }).optional(),
  /** The member that the dialer wants a link to, or null if it only asks for the record. */
  to: z.string().nullable(),
  /** A proxy stays, to hear of every change. An agent of the first release takes it for a question about the record. */
  isProxy: z.boolean().optional(),
});

export type Hello = z.infer<typeof helloSchema>;

export interface PeerConnection {
  readonly channel: Channel;
  readonly peer: Hello;
  /** The secret that both sides proved to know. */
  readonly secret: string;
}

export function sessionKey(secret: string, group: string, nonces: string, sender: 'dialer' | 'listener'): Buffer {
  return createHmac('sha256', secret)
    .update(JSON.stringify([PROTOCOL, group, nonces, sender]))
    .digest();
}

/** Tries each secret in turn. Aborting ends the handshake, and also closes the channel if the handshake is over. */
export async function dial(
  endpoint: Endpoint,
  self: Identity,
  to: string | null,
  signal: AbortSignal,
): Promise<PeerConnection> {
  let refusal: unknown;
  for (const secret of self.keyring.current.secrets) {
    try {
      return await dialWith(endpoint, self, to, secret, signal);
    } catch (error) {
      if (!(error instanceof PeerError)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

async function dialWith(
  endpoint: Endpoint,
  self: Identity,
  to: string | null,
  secret: string,
  signal: AbortSignal,
): Promise<PeerConnection> {
  const nonce = newNonce();
  const [response, socket, head] = await upgrade(endpoint, self.keyring.current.tls, nonce, signal);
  const nonces = `${nonce} ${response.headers[NONCE_HEADER]}`;
  const channel = new Channel(socket, new FrameReader([sessionKey(secret, self.group, nonces, 'listener')]), head);
  signal.addEventListener('abort', () => channel.close(new Error('the peer did not answer in time')));
  channel.signWith(new FrameWriter(sessionKey(secret, self.group, nonces, 'dialer')));
  const { name, incarnation, address, isProxy } = self;
  channel.send({ name, incarnation, address, to, isProxy } satisfies Hello);

  const peer = await receiveHello(channel).catch((error: unknown) => {
    if (signal.aborted || error instanceof PeerError) throw error;
    throw new PeerError('it hung up on the handshake, as it does for another secret, group or member name');
  });
  if (to !== null && peer.name !== to) throw refuse(channel, `it is ${peer.name}`);
  return { channel, peer, secret };
}

/** The listener's side of the handshake. It has no timeout of its own: the caller destroys the socket. */
export async function accept(
  message: IncomingMessage,
  socket: Socket,
  head: Buffer,
  self: Identity,
): Promise<PeerConnection> {
  const theirs = message.headers[NONCE_HEADER];
  if (message.url !== PEER_PATH || message.headers.upgrade !== PROTOCOL || typeof theirs !== 'string') {
    socket.end(`HTTP/1.1 426 Upgrade Required\r\nUpgrade: ${PROTOCOL}\r\nConnection: close\r\n\r\n`);
    socket.destroySoon();
    throw new PeerError(`it does not speak ${PROTOCOL}`);
  }
  const { secrets, tls } = self.keyring.current;
  if (tls && !(socket instanceof TLSSocket)) {
    socket.end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n');
    socket.destroySoon();
    throw new PeerError('it does not use TLS');
  }
  const nonce = newNonce();
  const nonces = `${theirs} ${nonce}`;
  const reader = new FrameReader(secrets.map((secret) => sessionKey(secret, self.group, nonces, 'dialer')));
  const channel = new Channel(socket, reader, head);
  socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${PROTOCOL}\r\n${NONCE_HEADER}: ${nonce}\r\n\r\n`,
  );

  const peer = await receiveHello(channel);
  if (peer.to !== null && peer.to !== self.name) throw refuse(channel, `it takes this member for ${peer.to}`);
  if (peer.to !== null && peer.name === self.name) throw refuse(channel, "it has this member's own name");
  const secret = secrets[reader.keyIndex] ?? secrets[0];
  channel.signWith(new FrameWriter(sessionKey(secret, self.group, nonces, 'listener')));
  channel.send({ name: self.name, incarnation: self.incarnation, to: peer.name } satisfies Hello);
  return { channel, peer, secret };
}

function upgrade(
  { host, port }: Endpoint,
  tls: Tls | null,
  nonce: string,
  signal: AbortSignal,
): Promise<[IncomingMessage, Socket, Buffer]> {
  return new Promise((resolve, reject) => {
    const headers = { connection: 'Upgrade', upgrade: PROTOCOL, [NONCE_HEADER]: nonce };
    const socket = tls ? connectSecurely({ host, port, ...tls.toMember }) : connect({ host, port });
    request({ host, port, path: PEER_PATH, headers, signal, createConnection: () => socket })
      .on('upgrade', (...answer) => resolve(answer))
      .on('response', (response) => {
        response.destroy();
        reject(refusalOfUpgrade(response));
      })
      .on('error', (error) => reject(tlsRefusal(socket, error) ?? error))
      .end();
  });
}

/** An agent's own refusals, in every release, are a 403 and a 426 with no headers but these two. */
function refusalOfUpgrade({ statusCode, headers }: IncomingMessage): PeerError {
  const isFromAgent = Object.keys(headers).every((name) => name === 'connection' || name === 'upgrade');
  if (isFromAgent && statusCode === 403) return new PeerError('it asks for TLS');
  if (isFromAgent && statusCode === 426) return new PeerError(`it does not speak ${PROTOCOL} (HTTP 426)`);
  return new InterceptedError(statusCode, headers.server?.toString());
}

function tlsRefusal(socket: Socket, error: Error): PeerError | null {
  if (!(socket instanceof TLSSocket)) return null;
  const code = errorCode(error) ?? '';
  if (socket.authorizationError) return new PeerError(`its certificate is not accepted (${error.message})`);
  // A Node server that does not trust a client's certificate hangs up after the handshake, with no alert.
  if ((code === 'ECONNRESET' && socket.authorized) || code === 'EPROTO' || code.startsWith('ERR_SSL_')) {
    return new PeerError("it has TLS off, or does not accept this member's certificate");
  }
  return null;
}

async function receiveHello(channel: Channel): Promise<Hello> {
  const hello = helloSchema.safeParse(await channel.receive());
  if (!hello.success) throw refuse(channel, 'its greeting is malformed');
  return hello.data;
}

function refuse(channel: Channel, reason: string): PeerError {
  channel.close();
  return new PeerError(reason);
}

function newNonce(): string {
  return randomBytes(16).toString('hex');
}

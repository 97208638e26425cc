import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { describeError, UserError } from '../../../base/errors.ts';
import { excerpt } from '../../../adapters/api-client/connections.ts';
import type { Cluster } from './cluster.ts';

/** Each message begins with its channel. The first message on a channel holds only the port's number. */
const PROTOCOL = 'v4.channel.k8s.io';
const DATA_CHANNEL = 0;
const HANDSHAKE_TIMEOUT_MS = 10_000;
/** Spares the API server while a pod is away, as the writer dials again and again. */
const REST_AFTER_FAILURE_MS = 500;

/**
 * A port on this machine's loopback that leads, through the API server, to a port of whichever pod has a name. So the
 * monkey needs no route to the pods, and no password goes to a stranger who has been given a pod's old address.
 */
export class Tunnel {
  /** Why the last connection failed, unless one has carried data since. */
  failure: UserError | null = null;
  private failedAtMs = -Infinity;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (socket) => void this.accept(socket));

  private constructor(
    private readonly cluster: Cluster,
    private readonly pod: string,
    private readonly podPort: number,
  ) {}

  static async open(cluster: Cluster, pod: string, podPort: number): Promise<Tunnel> {
    const tunnel = new Tunnel(cluster, pod, podPort);
    await once(tunnel.server.listen(0, '127.0.0.1'), 'listening');
    return tunnel;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private async accept(socket: Socket): Promise<void> {
    this.sockets.add(socket);
    socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
    if (performance.now() - this.failedAtMs < REST_AFTER_FAILURE_MS) return void socket.destroy();
    try {
      const { url } = this.cluster.access;
      const path = `/api/v1/namespaces/${this.cluster.namespace}/pods/${this.pod}/portforward?ports=${this.podPort}`;
      const options = { ...(await this.cluster.access.credentials()), handshakeTimeout: HANDSHAKE_TIMEOUT_MS };
      const target = url.origin + url.pathname.replace(/\/$/, '') + path;
      if (!socket.destroyed) this.join(socket, new WebSocket(target, PROTOCOL, options));
    } catch (error) {
      this.fail(socket, error);
    }
  }

  private join(socket: Socket, remote: WebSocket): void {
    const begun = new Set<number | undefined>();
    socket.on('close', () => remote.terminate());
    remote.on('close', () => socket.destroySoon());
    remote.on('error', (error) => this.fail(socket, error));
    remote.on('open', () => socket.on('data', (data) => remote.send(Buffer.concat([Buffer.of(DATA_CHANNEL), data]))));
    remote.on('message', (message: Buffer) => {
      const [channel, data] = [message[0], message.subarray(1)];
      if (!begun.has(channel)) return void begun.add(channel);
      if (channel !== DATA_CHANNEL) return this.fail(socket, data.toString());
      this.failure = null;
      socket.write(data);
    });
    remote.on('unexpected-response', (_request, response: IncomingMessage) => void this.refuse(socket, response));
  }

  private async refuse(socket: Socket, response: IncomingMessage): Promise<void> {
    const reply = { status: response.statusCode ?? 0, headers: {}, body: await json(response).catch(() => '') };
    this.fail(socket, this.cluster.client.refusal(reply, this.action, 'get and create on pods/portforward'));
  }

  private fail(socket: Socket, cause: unknown): void {
    if (socket.destroyed) return;
    const remedy = 'Check that "kubectl port-forward" works with that pod, which must listen on its loopback too.';
    this.failure =
      cause instanceof UserError
        ? cause
        : new UserError(`Cannot ${this.action}: ${excerpt(describeError(cause))}.`, remedy);
    this.failedAtMs = performance.now();
    socket.destroySoon();
  }

  private get action(): string {
    return `forward port ${this.podPort} of the pod ${this.pod}`;
  }
}

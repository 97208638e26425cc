import { once, type EventEmitter } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { PortForward } from '@kubernetes/client-node';
import { ApiCallError } from '../../../adapters/kubernetes/client-node/object-client.ts';
import { excerpt } from '../../../adapters/api-client/connections.ts';
import { describeError, UserError } from '../../../base/errors.ts';
import type { GroupApi } from './group-api.ts';

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** New connections are refused for this long after a failure, or the writer would flood the API server while a pod is away. */
const PAUSE_AFTER_FAILURE_MS = 500;

type WebSocket = EventEmitter & { terminate(): void };

/**
 * A port on this machine's loopback that the API server forwards to a port of whichever pod has a name. So chaos needs
 * no route to the pods, and no password goes to a stranger who has been given a pod's old address.
 */
export class ForwardedPort {
  /** Why the last connection failed, unless one has carried data since. */
  failure: UserError | null = null;
  private failedAtMs = -Infinity;
  private readonly sockets = new Set<Socket>();
  private readonly failedSockets = new WeakSet<Socket>();
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));

  private constructor(
    private readonly api: GroupApi,
    private readonly pod: string,
    private readonly podPort: number,
  ) {}

  static async open(api: GroupApi, pod: string, podPort: number): Promise<ForwardedPort> {
    const forwarded = new ForwardedPort(api, pod, podPort);
    await once(forwarded.server.listen(0, '127.0.0.1'), 'listening');
    return forwarded;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(socket: Socket): void {
    this.sockets.add(socket);
    socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
    if (performance.now() - this.failedAtMs < PAUSE_AFTER_FAILURE_MS) return void socket.destroy();

    const output = channel((data) => {
      this.failure = null;
      socket.write(data);
    });
    const errors = channel((data) => this.fail(socket, data.toString()));
    // `PortForward` hands its WebSocket out only once that is open. This option of the WebSocket gives it at once.
    const finishRequest = (request: ClientRequest, remote: WebSocket): void => {
      request.end();
      this.tie(socket, remote);
    };
    new PortForward(this.api.config.withRequestOptions({ handshakeTimeout: HANDSHAKE_TIMEOUT_MS, finishRequest }))
      .portForward(this.api.namespace, this.pod, [this.podPort], output, errors, socket)
      .catch((error: unknown) => this.fail(socket, error));
  }

  /** The library neither closes one end with the other, nor reads why the API server refused. */
  private tie(socket: Socket, remote: WebSocket): void {
    remote.on('close', () => socket.destroySoon());
    remote.on('error', (error) => this.fail(socket, error));
    remote.on('unexpected-response', (_request, response: IncomingMessage) => void this.onRefusal(socket, response));
    if (socket.destroyed) remote.terminate();
    else socket.on('close', () => remote.terminate());
  }

  private async onRefusal(socket: Socket, response: IncomingMessage): Promise<void> {
    const refusal = ApiCallError.ofReply(response.statusCode ?? 0, await text(response).catch(() => ''));
    this.fail(socket, this.api.errorOf(refusal, this.action, 'get and create on pods/portforward'));
  }

  /** Only a connection's first failure counts. The library repeats it as an event that is no Error. */
  private fail(socket: Socket, cause: unknown): void {
    if (socket.destroyed || this.failedSockets.has(socket)) return;
    this.failedSockets.add(socket);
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

/** A channel's first message holds only the port's number, which the library strips, and then writes as an empty chunk. */
function channel(onData: (data: Buffer) => void): Writable {
  return new Writable({
    write(data: Buffer, _encoding, done) {
      if (data.length > 0) onData(data);
      done();
    },
  });
}

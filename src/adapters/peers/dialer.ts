import { Reconciler } from '../../base/reconciler.ts';
import type { AgentAddress } from '../../core/model/record.ts';
import { PeerError } from './channel.ts';
import type { PeerContext } from './context.ts';
import { dial, type PeerConnection } from './handshake.ts';

const FIRST_WAIT_MS = 5;
const MIN_DIAL_TIMEOUT_MS = 500;

export interface DialerOptions {
  readonly name: string;
  readonly address: AgentAddress;
  readonly needsLink: () => boolean;
  readonly onConnect: (connection: PeerConnection) => void;
}

/**
 * Dials one member at one address, whenever there is no link to it. The wait after a failure doubles from 5 ms to T/2.
 * After a `PeerError` it is T/2 at once, since a wrong secret or protocol does not mend itself in milliseconds.
 *
 * A dial counts as a success only once the peer has sent a message. An agent that hangs up right after each handshake,
 * as it does on a namesake, is thus not dialled every 5 ms.
 */
export class Dialer {
  private readonly reconciler: Reconciler;
  /** Ends the handshake that is under way. */
  private handshake: AbortController | null = null;
  /** Settles the last dial, while that waits for the peer's first message. */
  private firstMessage: { readonly resolve: () => void; readonly reject: (error: Error) => void } | null = null;
  /** Chooses among the addresses of a name, so that each is tried in turn. */
  private failures = 0;
  private isStopped = false;

  constructor(
    private readonly options: DialerOptions,
    private readonly context: PeerContext,
  ) {
    this.reconciler = new Reconciler({
      backoff: {
        firstMs: FIRST_WAIT_MS,
        get longestMs() {
          return longestWaitMs(context);
        },
      },
      pass: () => this.linkIfNeeded(),
      // A peer that is down is not logged here: the core reports it.
      onError: () => {},
    });
  }

  /** Dials at once if a link is needed. */
  wake(): void {
    this.reconciler.wake();
  }

  onMessage(): void {
    this.failures = 0;
    this.firstMessage?.resolve();
    this.firstMessage = null;
  }

  onLastLinkClosed(error: Error): void {
    this.failures++;
    if (this.firstMessage) this.firstMessage.reject(error);
    else this.reconciler.wake(error instanceof PeerError ? longestWaitMs(this.context) : FIRST_WAIT_MS);
    this.firstMessage = null;
  }

  stop(): void {
    this.isStopped = true;
    void this.reconciler.stop();
    this.handshake?.abort();
  }

  private async linkIfNeeded(): Promise<number | null> {
    if (!this.options.needsLink()) return null;
    try {
      const connection = await this.connect();
      if (this.isStopped) connection.channel.close();
      else await this.awaitFirstMessage(connection);
      return null;
    } catch (error) {
      if (error instanceof PeerError) return longestWaitMs(this.context);
      throw error;
    }
  }

  private async connect(): Promise<PeerConnection> {
    const { name, address } = this.options;
    const { self, resolver, timeoutMs, warn } = this.context;
    const handshake = (this.handshake = new AbortController());
    let timer: NodeJS.Timeout | undefined;
    try {
      const hosts = await resolver.resolve(address.host);
      const host = hosts[this.failures % hosts.length];
      if (host === undefined) throw new PeerError(`the name ${address.host} does not resolve`);
      // Not `AbortSignal.timeout`: an abort after the handshake would close the new link.
      timer = setTimeout(() => handshake.abort(), Math.max(MIN_DIAL_TIMEOUT_MS, timeoutMs()));
      return await dial({ host, port: address.httpPort }, self, name, handshake.signal);
    } catch (error) {
      this.failures++;
      if (error instanceof PeerError && !this.isStopped) warn(`Cannot link to ${name}: ${error.message}.`);
      throw error;
    } finally {
      clearTimeout(timer);
      this.handshake = null;
    }
  }

  private awaitFirstMessage(connection: PeerConnection): Promise<void> {
    return new Promise((resolve, reject) => {
      this.firstMessage = { resolve, reject };
      this.options.onConnect(connection);
    });
  }
}

function longestWaitMs({ timeoutMs }: PeerContext): number {
  return timeoutMs() / 2;
}

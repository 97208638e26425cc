import type { Socket } from 'node:net';
import { describeError } from '../../base/errors.ts';
import { MAX_BODY_BYTES, type FrameReader, type FrameWriter } from './frames.ts';

const MAX_UNSENT_BYTES = 2 * MAX_BODY_BYTES;

/** The peer broke the protocol or failed to prove itself. Unlike a lost connection, this is logged. */
export class PeerError extends Error {}

interface Listener {
  readonly onMessage: (message: unknown) => void;
  readonly onClose: (error: Error) => void;
}

/** Authenticated JSON messages over one socket. Messages wait, unread, while nobody listens. */
export class Channel {
  private listener: Listener | null = null;
  private writer: FrameWriter | null = null;
  private ended: Error | null = null;

  constructor(
    private readonly socket: Socket,
    private readonly reader: FrameReader,
    head: Buffer,
  ) {
    reader.push(head);
    socket.setNoDelay(true);
    socket.on('data', (chunk: Buffer) => {
      reader.push(chunk);
      this.deliver();
    });
    socket.on('error', (error) => this.close(error));
    socket.on('end', () => this.close());
    socket.on('close', () => this.close());
  }

  signWith(writer: FrameWriter): void {
    this.writer = writer;
  }

  send(message: object): void {
    if (this.ended || !this.writer) return;
    if (this.socket.writableLength > MAX_UNSENT_BYTES) this.close(new Error('the peer has stopped reading'));
    else this.socket.write(this.writer.encode(JSON.stringify(message)));
  }

  /** An error that `onMessage` throws closes the channel. */
  listen(listener: Listener): void {
    this.listener = listener;
    this.deliver();
    if (this.ended) this.notifyClosed(this.ended);
  }

  receive(): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const onMessage = (message: unknown): void => {
        this.listener = null;
        resolve(message);
      };
      this.listen({ onMessage, onClose: reject });
    });
  }

  close(error = new Error('the connection was closed')): void {
    if (this.ended) return;
    this.ended = error;
    this.socket.destroy();
    this.notifyClosed(error);
  }

  private notifyClosed(error: Error): void {
    const { listener } = this;
    this.listener = null;
    listener?.onClose(error);
  }

  private deliver(): void {
    try {
      while (this.listener) {
        const body = this.reader.next();
        if (body === null) return;
        this.listener.onMessage(JSON.parse(body));
      }
    } catch (error) {
      this.close(new PeerError(describeError(error)));
    }
  }
}

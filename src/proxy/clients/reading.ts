/**
 * Sockets read into one shared buffer, and what has arrived is copied out. Node's default is a new 64 KiB buffer for each
 * read, which costs a third of the throughput with large values, and makes a stream of it.
 */
import { Socket, type OnReadOpts, type SocketConstructorOpts } from 'node:net';
import { TLSSocket } from 'node:tls';

const shared = Buffer.allocUnsafeSlow(256 * 1024);

/** The `onread` option of a socket. */
export function readingTo(onData: (chunk: Buffer) => void): OnReadOpts {
  return {
    buffer: shared,
    callback(bytes) {
      const chunk = Buffer.allocUnsafe(bytes);
      shared.copy(chunk, 0, 0, bytes);
      onData(chunk);
      return true;
    },
  };
}

/**
 * Gives the socket to use in place of one that has just been accepted. A server has no `onread` option, so the
 * connection is moved into a new Socket, as node:child_process does. A TLS socket is read as a stream.
 */
export function readAccepted(accepted: Socket, onData: (chunk: Buffer) => void): Socket {
  if (accepted instanceof TLSSocket) return accepted.on('data', onData);
  const owner = accepted as Socket & { _handle: unknown };
  const handle = owner._handle;
  owner._handle = null;
  accepted.destroy();
  return new Socket({ handle, allowHalfOpen: true, onread: readingTo(onData) } as SocketConstructorOpts);
}

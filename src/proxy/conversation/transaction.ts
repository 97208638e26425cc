import { copyOf, requestFrame, type Frame } from '../protocol/frame.ts';
import type { KeepLimit } from '../protocol/framer.ts';
import { ClientRequest } from './requests.ts';

const MULTI = requestFrame(['MULTI']);
/** Redis refuses to queue this, and so aborts the transaction at its EXEC. */
const SPOILER = requestFrame(['GET']);

/** A MULTI that Redis has opened, and what it has queued since. None of that has run, so all of it can be sent again. */
export class Transaction {
  heldBytes = 0;
  /** Redis has refused a command, and will refuse EXEC. */
  isAborted = false;
  hasWrite = false;
  isRepeatable = true;
  /** False once a command was too much to keep, or would turn the next Redis's replies off. */
  isKept = true;
  readonly queued: ClientRequest[] = [];

  constructor(private readonly limit: KeepLimit) {}

  onQueued(request: ClientRequest): void {
    const { command, frame } = request;
    this.hasWrite ||= command.effect === 'write';
    this.isRepeatable &&= command.effect === 'read';
    this.isKept &&= frame !== null && this.heldBytes + request.heldBytes <= this.limit.keepBytes;
    this.isKept &&= command.name !== 'client|reply';
    // A command for the connection, such as SELECT, is needed at EXEC even if the rest is not kept.
    if (!frame || (!this.isKept && !command.isForConnection)) return;
    this.queued.push(new ClientRequest(command, copyOf(frame), true, request.arrivedAtMs));
    this.heldBytes += request.heldBytes;
  }

  /** The commands that open the same transaction on a new connection. If it is aborted, the last gets an error. */
  commands(): Frame[] {
    return this.isAborted ? [MULTI, SPOILER] : [MULTI, ...this.queued.flatMap(({ frame }) => frame ?? [])];
  }
}

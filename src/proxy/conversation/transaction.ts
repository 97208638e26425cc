import { copyOf, isError, LF, requestFrame, textOf, type Frame } from '../protocol/frame.ts';
import { Framer, type KeepLimit } from '../protocol/framer.ts';
import { ReplyScanner } from '../protocol/scanners.ts';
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
  /** By their place in EXEC's reply. */
  private readonly queued = new Map<number, ClientRequest>();
  private count = 0;

  constructor(private readonly limit: KeepLimit) {}

  onQueued(request: ClientRequest): void {
    const { command, frame } = request;
    const place = this.count++;
    this.hasWrite ||= command.effect === 'write';
    this.isRepeatable &&= command.effect === 'read';
    this.isKept &&= frame !== null && this.heldBytes + request.heldBytes <= this.limit.keepBytes;
    this.isKept &&= command.name !== 'client|reply';
    // A command for the connection, such as SELECT, is needed at EXEC even if the rest is not kept.
    if (!frame || (!this.isKept && !command.isForConnection)) return;
    this.queued.set(place, new ClientRequest(command, copyOf(frame), 'whole', request.arrivedAtMs));
    this.heldBytes += request.heldBytes;
  }

  /** The queued commands for the connection, less those that EXEC's reply, or its first part, shows to have failed. */
  settingsMade(reply: Frame): ClientRequest[] {
    const settings = [...this.queued].filter(([, { command }]) => command.isForConnection);
    const failed = settings.length > 0 ? failuresIn(reply) : [];
    return settings.flatMap(([place, request]) => (failed[place] ? [] : [request]));
  }

  /** The commands that open the same transaction on a new connection. If it is aborted, the last gets an error. */
  commands(): Frame[] {
    return this.isAborted
      ? [MULTI, SPOILER]
      : [MULTI, ...[...this.queued.values()].flatMap(({ frame }) => frame ?? [])];
  }
}

/** For each value of an array, whether it is an error. Redis 6.2 may put pushes between them. */
function failuresIn({ chunk, start, end }: Frame): boolean[] {
  const failed: boolean[] = [];
  const framer = new Framer(new ReplyScanner(), { keepBytes: Infinity }, (value) => {
    if (textOf(value, 1) !== '>') failed.push(isError(value));
  });
  framer.push(chunk.subarray(chunk.indexOf(LF, start) + 1, end));
  return failed;
}

import type { CommandFacts } from '../protocol/commands.ts';
import { requestFrame, requestWords, sizeOf, textOf, type Frame, type Word } from '../protocol/frame.ts';
import { OVERHEAD_BYTES, type Part } from '../protocol/framer.ts';

/** A request on its way to Redis, or sent and not yet answered. */
export class ClientRequest {
  /** Above 1 for requests that were too many to keep, and are only counted. */
  count = 1;
  /** What the client is told in place of Redis's reply. */
  standInReply: Frame | null = null;
  next: ClientRequest | null = null;

  constructor(
    public command: CommandFacts,
    /** Null once it has been sent, if it was too much to keep. */
    public frame: Frame | null,
    /** The later parts of a large request, and `raw` bytes, wait in line as if they were unknown commands. */
    readonly part: Part,
    readonly arrivedAtMs: number,
  ) {}

  get isWhole(): boolean {
    return this.part === 'whole';
  }

  get isStart(): boolean {
    return this.part === 'whole' || this.part === 'first';
  }

  get isContinuation(): boolean {
    return this.part === 'middle' || this.part === 'last';
  }

  /** The first words. There are none if the request was not kept. */
  words(count?: number): Word[] {
    return (this.frame && requestWords(this.frame, count)) ?? [];
  }

  /** The request has a zero byte, or is an array with a wrong line end. */
  get isOddlyWritten(): boolean {
    const text = this.frame ? textOf(this.frame) : '';
    return text.includes('\0') || (text.startsWith('*') && text !== textOf(requestFrame(this.words())));
  }

  get heldBytes(): number {
    return OVERHEAD_BYTES + (this.frame ? sizeOf(this.frame) : 0);
  }
}

/** First in, first out. A request is in one queue at a time, and its frame may change only while it is in none. */
export class RequestQueue {
  first: ClientRequest | null = null;
  last: ClientRequest | null = null;
  heldBytes = 0;

  push(request: ClientRequest): void {
    if (this.last) this.last.next = request;
    else this.first = request;
    this.last = request;
    this.heldBytes += request.heldBytes;
  }

  shift(): void {
    const { first } = this;
    if (!first) return;
    this.first = first.next;
    first.next = null;
    if (!this.first) this.last = null;
    this.heldBytes -= first.heldBytes;
  }

  list(): ClientRequest[] {
    const requests: ClientRequest[] = [];
    for (let request = this.first; request; request = request.next) requests.push(request);
    return requests;
  }

  takeAll(): ClientRequest[] {
    const requests = this.list();
    while (this.first) this.shift();
    return requests;
  }
}

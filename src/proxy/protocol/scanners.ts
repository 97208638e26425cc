/** Finds where each request and each reply ends. A scanner builds no values, and takes its input split at any point. */
import { ARRAY, BULK, CR, LF, ZERO } from './frame.ts';

export const INCOMPLETE = -1;
/** The bytes are not what the scanner knows as RESP. It cannot go on. */
export const MALFORMED = -2;

export interface Scanner {
  /** Reads on from `start`, and gives the index just after the present frame, INCOMPLETE or MALFORMED. */
  scan(chunk: Buffer, start: number): number;
  /** How many more bytes the present frame has announced, at least. */
  readonly announcedBytes: number;
}

const MAX_DIGITS = 15;
/** Redis refuses an inline request that is longer. */
const MAX_INLINE_BYTES = 64 * 1024;
const SHORTEST_ARGUMENT_BYTES = '$0\r\n\r\n'.length;

/**
 * Reads requests as Redis does, which checks neither the byte after a CR nor the two after an argument. Whatever it
 * accepts must end at the same byte for Redis, or replies would be matched with the wrong requests.
 */
export class RequestScanner implements Scanner {
  private expects: 'request' | 'count' | 'argument' | 'length' | 'line' = 'request';
  private argumentsLeft = 0;
  /** Bytes to pass over before `expects` applies. */
  private skip = 0;
  private value = 0;
  /** Of the present number, or the bytes of the present inline request. */
  private digits = 0;

  get announcedBytes(): number {
    return this.skip + this.argumentsLeft * SHORTEST_ARGUMENT_BYTES;
  }

  scan(chunk: Buffer, start: number): number {
    const { length } = chunk;
    let at = start;
    for (;;) {
      if (this.skip > 0) {
        at += this.skip;
        this.skip = Math.max(0, at - length);
        if (this.skip > 0) return INCOMPLETE;
        if (this.expects === 'request') return at;
      }
      if (at === length) return INCOMPLETE;
      if (this.expects === 'line') return this.scanLine(chunk, at);
      const byte = chunk[at++] as number;
      if (this.expects === 'request') {
        if (byte !== ARRAY) return this.scanLine(chunk, at - 1);
        this.expects = 'count';
      } else if (this.expects === 'argument') {
        if (byte !== BULK) return MALFORMED;
        this.expects = 'length';
      } else if (byte === CR && this.digits > 0) {
        this.endNumber();
      } else {
        const hasLeadingZero = this.digits > 0 && this.value === 0;
        if (byte < ZERO || byte > ZERO + 9 || hasLeadingZero || ++this.digits > MAX_DIGITS) return MALFORMED;
        this.value = this.value * 10 + byte - ZERO;
      }
    }
  }

  private endNumber(): void {
    const isCount = this.expects === 'count';
    this.argumentsLeft = isCount ? this.value : this.argumentsLeft - 1;
    this.skip = isCount ? 1 : 1 + this.value + 2;
    this.expects = this.argumentsLeft === 0 ? 'request' : 'argument';
    this.value = this.digits = 0;
  }

  private scanLine(chunk: Buffer, start: number): number {
    const lf = chunk.indexOf(LF, start);
    this.digits += (lf < 0 ? chunk.length : lf) - start;
    if (this.digits > MAX_INLINE_BYTES) return MALFORMED;
    this.expects = lf < 0 ? 'line' : 'request';
    if (lf < 0) return INCOMPLETE;
    this.digits = 0;
    return lf + 1;
  }
}

type ReplyType = 'line' | 'string' | 'list' | 'push' | 'map' | 'attribute';

const MARKS: Readonly<Record<ReplyType, string>> = {
  line: '+-:_,#(',
  string: '$!=',
  list: '*~',
  push: '>',
  map: '%',
  attribute: '|',
};

/** By a value's first byte. */
const REPLY_TYPES = Array.from({ length: 256 }, (_, byte) =>
  (Object.keys(MARKS) as ReplyType[]).find((type) => MARKS[type].includes(String.fromCharCode(byte))),
);

const MINUS = 0x2d;

/** Reads RESP2 and RESP3. Nesting needs no stack: each aggregate adds its elements to the values still to come. */
export class ReplyScanner implements Scanner {
  /** Redis never refuses a reply for its size, so no reply needs to be passed on early. */
  readonly announcedBytes = 0;
  private valuesLeft = 1;
  /** The type of the value whose first line is being read. */
  private type: ReplyType | undefined;
  private isFirstValue = true;
  private skip = 0;
  private size = 0;
  private isNull = false;

  scan(chunk: Buffer, start: number): number {
    const { length } = chunk;
    let at = start;
    for (;;) {
      if (this.skip > 0) {
        at += this.skip;
        this.skip = Math.max(0, at - length);
        if (this.skip > 0) return INCOMPLETE;
      }
      if (this.valuesLeft === 0) {
        this.valuesLeft = 1;
        this.isFirstValue = true;
        return at;
      }
      if (at === length) return INCOMPLETE;
      const byte = chunk[at++] as number;
      if (this.type === undefined) {
        this.type = REPLY_TYPES[byte];
        if (this.type === undefined) return MALFORMED;
      } else if (byte === CR) {
        this.endLine();
      } else if (this.type !== 'line') {
        if (byte === MINUS) this.isNull = true;
        else if (byte >= ZERO && byte <= ZERO + 9) this.size = this.size * 10 + byte - ZERO;
        else return MALFORMED;
      }
    }
  }

  private endLine(): void {
    const type = this.isNull ? 'line' : this.type;
    this.skip = type === 'string' ? 1 + this.size + 2 : 1;
    // An attribute only precedes a value. So does a push inside a reply, where Redis 6.2 may put one.
    if (type !== 'attribute' && (type !== 'push' || this.isFirstValue)) this.valuesLeft--;
    this.isFirstValue = false;
    if (type === 'list' || type === 'push') this.valuesLeft += this.size;
    else if (type === 'map' || type === 'attribute') this.valuesLeft += 2 * this.size;
    this.type = undefined;
    this.size = 0;
    this.isNull = false;
  }
}

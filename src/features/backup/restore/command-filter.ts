const [STAR, DOLLAR, HASH, NEWLINE] = Buffer.from('*$#\n');
const MAX_LINE_BYTES = 64;

/**
 * Turns the bytes of an append-only file, cut anywhere, into what a replica accepts. It drops annotations, and knows
 * where the last whole command outside a transaction ends. It holds no command in memory, so any size will do.
 */
export class CommandFilter {
  /** How many bytes of the output may be replayed: up to the end of the last whole command outside a transaction. */
  wholeBytes = 0;
  private outBytes = 0;
  private line = '';
  private inAnnotation = false;
  private argsLeft = 0;
  private bulkLeft = 0;
  private atName = false;
  private name = '';
  private inTransaction = false;

  /** Gives what to keep of `chunk`. It throws on bytes that are no commands. */
  push(chunk: Buffer): Buffer[] {
    const kept: Buffer[] = [];
    let from = 0;
    for (let at = 0; at < chunk.length;) {
      if (this.inAnnotation || (chunk[at] === HASH && this.argsLeft === 0 && this.line === '')) {
        kept.push(chunk.subarray(from, at));
        this.outBytes += at - from;
        const end = chunk.indexOf('\n', at);
        this.inAnnotation = end < 0;
        from = at = end < 0 ? chunk.length : end + 1;
      } else if (this.bulkLeft > 0) {
        const end = Math.min(chunk.length, at + this.bulkLeft);
        if (this.atName && this.name.length < 8) this.name += chunk.toString('latin1', at, Math.min(end, at + 8));
        this.bulkLeft -= end - at;
        at = end;
        if (this.bulkLeft === 0) this.endArgument(this.outBytes + at - from);
      } else {
        const byte = chunk[at++] ?? 0;
        if (byte === NEWLINE) this.endLine();
        else if ((this.line += String.fromCharCode(byte)).length > MAX_LINE_BYTES) this.endLine();
      }
    }
    this.outBytes += chunk.length - from;
    return [...kept, chunk.subarray(from)];
  }

  private endLine(): void {
    const opens = this.argsLeft === 0;
    const count = Number(this.line.slice(1, -1));
    if (this.line.charCodeAt(0) !== (opens ? STAR : DOLLAR) || !Number.isSafeInteger(count) || count < Number(opens)) {
      throw new Error('it holds something other than commands');
    }
    this.line = '';
    if (opens) [this.argsLeft, this.atName, this.name] = [count, true, ''];
    else this.bulkLeft = count + 2;
  }

  private endArgument(outBytes: number): void {
    this.atName = false;
    if (--this.argsLeft > 0) return;
    const name = this.name.toUpperCase();
    if (name === 'MULTI\r\n') this.inTransaction = true;
    if (name === 'EXEC\r\n') this.inTransaction = false;
    if (!this.inTransaction) this.wholeBytes = outBytes;
  }
}

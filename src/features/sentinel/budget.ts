/** Memory that all clients share. Once it is used up, only amounts of an ordinary size are granted. */
export class Budget {
  private readonly held = new Map<object, number>();
  private heldBytes = 0;

  constructor(private readonly limits: { readonly sharedBytes: number; readonly ordinaryBytes: number }) {}

  /** Sets how much `holder` has now. False refuses it, and leaves the holder with nothing. */
  reserve(holder: object, bytes: number): boolean {
    this.release(holder);
    if (bytes > this.limits.ordinaryBytes && this.heldBytes + bytes > this.limits.sharedBytes) return false;
    this.held.set(holder, bytes);
    this.heldBytes += bytes;
    return true;
  }

  release(holder: object): void {
    this.heldBytes -= this.held.get(holder) ?? 0;
    this.held.delete(holder);
  }
}

/**
 * Limits the memory that all clients hold together. Once `sharedBytes` are in use, a client may hold only
 * `ordinaryBytes`.
 */
export class MemoryBudget {
  private readonly held = new Map<object, number>();
  private heldBytes = 0;

  constructor(private readonly limits: { readonly sharedBytes: number; readonly ordinaryBytes: number }) {}

  /** Sets how many bytes `holder` has now. Gives false if that is too many, and `holder` then has none reserved. */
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

/** This member's last dealings with a primary. An election needs them after that primary's epoch has ended. */
export class PrimaryContact {
  private promised: number;
  private seenServing: number;

  /** An earlier agent may have made a promise just before this one started. */
  constructor(startedAtMs: number) {
    this.promised = this.seenServing = startedAtMs;
  }

  /** When this member last promised not to help elect another primary. The promise binds it for T. */
  get promisedAtMs(): number {
    return this.promised;
  }

  /** The last sign that a primary serves. The history counts the length of a failover from here. */
  get seenServingAtMs(): number {
    return this.seenServing;
  }

  onPromised(nowMs: number): void {
    this.promised = nowMs;
  }

  onSeenServing(nowMs: number): void {
    this.seenServing = nowMs;
  }
}

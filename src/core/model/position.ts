/** How far data has come: the epoch that it belongs to, and Redis's replication offset. */
export interface Position {
  readonly epoch: number;
  readonly offset: number;
}

/** The position of blank data. Everything has reached it. */
export const NOWHERE: Position = { epoch: 0, offset: 0 };

export function comparePositions(a: Position, b: Position): number {
  return a.epoch - b.epoch || a.offset - b.offset;
}

export function hasReached(position: Position, mark: Position): boolean {
  return comparePositions(position, mark) >= 0;
}

export function describePosition(position: Position): string {
  return `offset ${position.offset} of epoch ${position.epoch}`;
}

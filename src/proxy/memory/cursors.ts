import type { Word } from '../protocol/frame.ts';

const MAX_CURSORS = 10_000;
const MAX_KEY_BYTES = 256;

/** Counts, because two scans of the same keys are given the same cursors. The oldest make room. */
class Counts extends Map<string, number> {
  add(id: string, count = 1): void {
    this.set(id, (this.get(id) ?? 0) + count);
    if (this.size > MAX_CURSORS) this.delete(this.keys().next().value as string);
  }

  /** Gives whether there was one to take. */
  take(id: string): boolean {
    const count = this.get(id) ?? 0;
    if (count > 1) this.set(id, count - 1);
    else this.delete(id);
    return count > 0;
  }
}

/**
 * The cursors of the scans that are under way. Another Redis would take such a cursor, and silently leave keys out. So a
 * scan that spans a move starts again: SCAN may return a key twice, but must not miss one. A client may go on with its
 * scan on any connection, so all connections share this.
 */
export class Cursors {
  private readonly current = new Counts();
  private readonly stale = new Counts();
  /** By connection to Redis. A new scan that is given the same cursor as a stale one must not start again in its place. */
  private readonly lastGiven = new WeakMap<object, string>();

  onScanned(words: readonly Word[], next: Word, connection: object): void {
    this.lastGiven.set(connection, idOf(words, next));
    this.current.take(idOf(words, words[cursorIndex(words)]));
    if (next !== '0') this.current.add(idOf(words, next));
  }

  onMove(): void {
    for (const [id, count] of this.current) this.stale.add(id, count);
    this.current.clear();
  }

  /** The same scan from its start, if its cursor came from an earlier primary. */
  restartIfStale(words: readonly Word[], connection: object): Word[] | null {
    const index = cursorIndex(words);
    const id = idOf(words, words[index]);
    return this.lastGiven.get(connection) !== id && this.stale.take(id) ? words.with(index, '0') : null;
  }
}

function cursorIndex([command = '']: readonly Word[]): number {
  return command.toLowerCase() === 'scan' ? 1 : 2;
}

function idOf(words: readonly Word[], cursor = ''): string {
  return cursorIndex(words) === 1 ? cursor : `${cursor} ${words[1]?.slice(0, MAX_KEY_BYTES)}`;
}

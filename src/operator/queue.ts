import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Reconciler } from '../base/reconciler.ts';
import type { GroupKey } from './cluster/informer.ts';

const GROUPS_AT_ONCE = 16;
const BACKOFF = { firstMs: 200, longestMs: 60_000 };

/** One `Reconciler` for each group. Their passes run a few at a time, in the order in which they came due. */
export class GroupQueue {
  private readonly reconcilers = new Map<GroupKey, Reconciler>();
  /** The groups that have been woken since their last pass began. */
  private readonly woken = new Set<GroupKey>();
  private readonly limit = pLimit(GROUPS_AT_ONCE);
  private isStarted = false;

  constructor(
    /** Gives the time until the group's next pass, or null if only a change calls for one. */
    private readonly reconcile: (key: GroupKey) => Promise<number | null>,
    private readonly onError: (key: GroupKey, error: unknown) => void,
  ) {}

  /** No pass runs before this. */
  start(): void {
    this.isStarted = true;
    for (const key of this.woken) this.wake(key, 0);
  }

  wake(key: GroupKey, delayMs: number): void {
    this.woken.add(key);
    if (!this.isStarted) return;
    const pass = (): Promise<number | null> => this.limit(() => this.pass(key));
    const onError = (error: unknown): void => this.onError(key, error);
    const reconciler = this.reconcilers.get(key) ?? new Reconciler({ pass, backoff: BACKOFF, onError });
    this.reconcilers.set(key, reconciler);
    reconciler.wake(delayMs);
  }

  private async pass(key: GroupKey): Promise<number | null> {
    // A pass with nothing to do awaits no socket. On a slow processor, a row of those would keep all sockets unread.
    await nextTurn();
    this.woken.delete(key);
    const restMs = await this.reconcile(key);
    if (restMs === null && !this.woken.has(key)) {
      void this.reconcilers.get(key)?.stop();
      this.reconcilers.delete(key);
    }
    return restMs;
  }
}

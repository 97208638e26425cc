import { withDeadline } from '../../base/deadline.ts';
import type { Store } from '../../adapters/store/store.ts';

/** However many clients ask, the store is read no more often than this. */
const FRESH_MS = 500;

/**
 * Checks with a read that the store answers. An idle agent reads the store so rarely that its status may be out of
 * date.
 */
export class StoreCheck {
  private last: { readonly answers: Promise<boolean>; freshUntilMs: number } | null = null;

  constructor(private readonly store: Pick<Store, 'read'>) {}

  check(withinMs: number): Promise<boolean> {
    if (!this.last || performance.now() >= this.last.freshUntilMs) {
      const answers = this.store.read().then(
        () => true,
        () => false,
      );
      const last = (this.last = { answers, freshUntilMs: Infinity });
      void answers.then(() => (last.freshUntilMs = performance.now() + FRESH_MS));
    }
    const { answers } = this.last;
    return withDeadline(withinMs, () => answers).catch(() => false);
  }
}

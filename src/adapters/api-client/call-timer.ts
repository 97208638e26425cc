import { CALL_TIMEOUT_MS, withDeadline } from '../../base/deadline.ts';
import { backoffMs, type Backoff } from '../../base/retry.ts';

const LONGEST_TIMEOUT_MS = 4 * CALL_TIMEOUT_MS;

/** For a store that elects a leader of its own. Once it has one again, it is in use within a second. */
export const USUAL_PATIENCE: Backoff = { firstMs: 250, longestMs: 750 };

/** How many tries of a call are under way at once. */
const OPEN_TRIES = 5;

/** The first try and the first repeat are never dropped for a new one, as their servers may only be slow. */
const KEPT_TRIES = 2;

export type SendTry<T> = (signal: AbortSignal, isRepeat: boolean) => Promise<T>;

/**
 * Decides how long calls to one store may take, and when they are repeated.
 *
 * A call may hang although the store works: it went to a dead server, or a live one passed it on to a dead leader. So a
 * call that is safe to repeat is sent again and again until any try is answered, however long the timeout is.
 *
 * An overloaded store looks the same, and each repeat may cost it a handshake. So the wait doubles with each repeat,
 * from one call to the next too, until there is an answer. Otherwise many agents would keep such a store overloaded.
 */
export class CallTimer {
  /** The first call gets more of both: it includes DNS and the handshake, and a command makes no second call. */
  private timeoutMs = LONGEST_TIMEOUT_MS;
  private patienceMs = CALL_TIMEOUT_MS / 2;

  /** @param patience How long a call may be unanswered before it is repeated. */
  constructor(private readonly patience: Backoff = USUAL_PATIENCE) {}

  /** A call may take twice as long as the last one did, since giving up on a slow server adds a handshake to its load. */
  async once<T>(send: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const startedMs = performance.now();
    try {
      return await withDeadline(this.timeoutMs, send);
    } finally {
      const tookSeconds = Math.round((performance.now() - startedMs) / 1000);
      this.timeoutMs = Math.min(Math.max(2000 * tookSeconds, CALL_TIMEOUT_MS), LONGEST_TIMEOUT_MS);
    }
  }

  /** Gives the first answer to any try. It fails if the first try does, and takes no notice of a repeat that fails. */
  untilAnswered<T>(send: SendTry<T>): Promise<T> {
    return this.once((deadline) => {
      const open: AbortController[] = [];
      let repeating: NodeJS.Timeout;
      return new Promise<T>((resolve, reject) => {
        const sendTry = (isRepeat: boolean): void => {
          const [dropped] = open.length < OPEN_TRIES ? [] : open.splice(KEPT_TRIES, 1);
          dropped?.abort();
          const own = new AbortController();
          open.push(own);
          const sentAtMs = performance.now();
          const onAnswer = (answer: T): void => {
            if (own.signal.aborted) return;
            // Repeats would only add to the load of a store that is slow throughout.
            this.patienceMs = Math.max(this.patience.firstMs, 1.5 * (performance.now() - sentAtMs));
            resolve(answer);
          };
          send(own.signal, isRepeat).then(onAnswer, (error: unknown) => isRepeat || reject(error));
          repeating = setTimeout(repeat, Math.min(this.patienceMs, this.timeoutMs / 2));
        };
        const repeat = (): void => {
          this.lengthenPatience();
          sendTry(true);
        };
        deadline.addEventListener('abort', () => reject(deadline.reason));
        sendTry(false);
      }).finally(() => {
        clearTimeout(repeating);
        for (const each of open) each.abort();
      });
    });
  }

  /** It may already be above the longest, since a slow answer has set it. */
  private lengthenPatience(): void {
    this.patienceMs = Math.max(this.patienceMs, backoffMs({ ...this.patience, firstMs: this.patienceMs }, 1));
  }
}

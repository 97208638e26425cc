import pRetry from 'p-retry';

/** The wait after a failure. It doubles with each failure in a row. */
export interface Backoff {
  readonly firstMs: number;
  readonly longestMs: number;
  /** Stretches each wait by a random factor of 1 to 2, so that many agents do not call one server in step. */
  readonly jitter?: boolean;
}

/** The wait, without jitter, after a failure that follows this many others. */
export function backoffMs({ firstMs, longestMs }: Backoff, earlierFailures: number): number {
  return Math.min(longestMs, firstMs * 2 ** earlierFailures);
}

export interface RetryOptions {
  readonly backoff: Backoff;
  readonly signal: AbortSignal;
  /** Called after each failure, unless the signal has aborted. */
  readonly onError?: (error: unknown) => void;
}

/** Repeats `attempt` until it succeeds. Gives undefined once the signal aborts. The waits keep no process alive. */
export async function keepTrying<T>(
  attempt: () => Promise<T>,
  { backoff, signal, onError }: RetryOptions,
): Promise<T | undefined> {
  const tryOnce = async (): Promise<T> => {
    try {
      return await attempt();
    } catch (error) {
      if (!signal.aborted) onError?.(error);
      // A plain Error, since p-retry gives up on a TypeError.
      throw new Error('The attempt failed.', { cause: error });
    }
  };
  const { firstMs: minTimeout, longestMs: maxTimeout, jitter: randomize = false } = backoff;
  try {
    return await pRetry(tryOnce, { retries: Infinity, minTimeout, maxTimeout, randomize, signal, unref: true });
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}

/** The usual time limit of one call to a store or to DNS. */
export const CALL_TIMEOUT_MS = 2000;

export class DeadlineError extends Error {
  constructor(timeoutMs: number) {
    super(`no answer within ${timeoutMs / 1000}s`);
  }
}

/** Rejects at the deadline or when `cancel` aborts, even if `run` ignores the signal that it is given. */
export async function withDeadline<T>(
  timeoutMs: number,
  run: (signal: AbortSignal) => Promise<T>,
  cancel?: AbortSignal,
): Promise<T> {
  cancel?.throwIfAborted();
  const controller = new AbortController();
  const onCancel = (): void => controller.abort(cancel?.reason);
  const timer = setTimeout(() => controller.abort(new DeadlineError(timeoutMs)), timeoutMs);
  cancel?.addEventListener('abort', onCancel);
  try {
    return await new Promise<T>((resolve, reject) => {
      controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
      run(controller.signal).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    cancel?.removeEventListener('abort', onCancel);
  }
}

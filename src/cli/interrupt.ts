/**
 * Gives a function that makes a signal for each step of a command. The signal aborts after `timeoutMs`, or on Ctrl-C.
 */
export function deadlines(timeoutMs: number): () => AbortSignal {
  let interrupted = false;
  let current = new AbortController();
  // Each signal is handled only once, so a second Ctrl-C ends the process without waiting for the store.
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      interrupted = true;
      current.abort();
    });
  }
  return () => {
    const giveUp = (current = new AbortController());
    if (interrupted) giveUp.abort();
    setTimeout(() => giveUp.abort(), timeoutMs).unref();
    return giveUp.signal;
  };
}

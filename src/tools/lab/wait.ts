import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../base/errors.ts';

const POLL_MS = 50;

export interface WaitOptions {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Gives the check's first truthy result. A check that throws is tried again, and its last error is reported. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  { timeoutMs = 60_000, signal }: WaitOptions = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    let detail = '';
    try {
      const result = await check();
      if (result) return result as Exclude<NonNullable<T>, false>;
    } catch (error) {
      detail = ` ${describeError(error)}`;
    }
    if (performance.now() > deadlineMs) throw new Error(`Waited ${timeoutMs / 1000} s in vain for ${what}.${detail}`);
    await sleep(POLL_MS);
  }
}

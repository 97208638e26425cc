/** Tells a hang from a wait that the proxy is allowed. */
import type { Span } from '../../lab/write-audit.ts';
import type { InjectedFault } from '../group-under-test.ts';
import { lengthOf } from '../report.ts';
import { time } from '../text.ts';
import type { ClientWait } from './history.ts';

/** The default of `proxyMaxWait`. */
export const MAX_WAIT_IN_TIMEOUTS = 5;
/** A busy machine can delay a process by this much, however short the failure timeout is. */
const LEAST_GRACE_MS = 1_000;

export interface HangEvidence {
  readonly waits: readonly ClientWait[];
  /** The times during which a direct client had its writes confirmed, and so the group served. */
  readonly served: readonly Span[];
  readonly injected: readonly InjectedFault[];
  readonly failureTimeoutMs: number;
}

/** One sentence for each hang. */
export function hangsOf({ waits, served, injected, failureTimeoutMs }: HangEvidence): string[] {
  const graceMs = Math.max(failureTimeoutMs, LEAST_GRACE_MS);
  const maxWaitMs = MAX_WAIT_IN_TIMEOUTS * failureTimeoutMs;
  // A frozen Redis that is still the primary cannot be told from one that runs a slow command.
  const frozen = injected.filter(({ fault }) => fault.freezesRedis);
  return waits
    .filter((wait) => lengthOf(wait) > graceMs)
    .flatMap((wait) => {
      const what = `A client of ${wait.proxy} waited ${time(lengthOf(wait))}`;
      // TCP takes a while to notice that a partition has ended.
      const cutOff = injected
        .filter(({ proxiesHit }) => proxiesHit?.includes(wait.proxy))
        .map(({ fromMs, toMs }) => ({ fromMs, toMs: toMs + graceMs }));
      const servedMs = sharedMs(wait, served);
      if (servedMs > graceMs && sharedMs(wait, cutOff) === 0)
        return `${what}, and the group served for ${time(servedMs)} of that.`;
      const isOverdue = lengthOf(wait) - sharedMs(wait, frozen) > maxWaitMs + graceMs;
      return isOverdue ? `${what}, though the limit is ${time(maxWaitMs)}.` : [];
    });
}

function sharedMs({ fromMs, toMs }: Span, spans: readonly Span[]): number {
  return spans.reduce((sum, span) => sum + Math.max(0, Math.min(toMs, span.toMs) - Math.max(fromMs, span.fromMs)), 0);
}

/** Measures the agent's own calls to its store and its hooks. */
import type { Store } from '../../adapters/store/store.ts';
import { Tally } from '../../base/metrics.ts';

export type StoreOperation = 'read' | 'write' | 'watch';

export const STORE_BUCKETS_SECONDS = [0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, Infinity];

export const storeErrors = new Tally();
export const storeLatency = { bucket: new Tally(), sum: new Tally(), count: new Tally() };
export const hookRuns = new Tally();

/** Starts its series at 0, so that an alert sees its first failure. */
export function expectHookRuns(hook: string): void {
  for (const outcome of ['ok', 'failed', 'timeout']) hookRuns.add({ hook, outcome }, 0);
}

export function countHookRun(hook: string, { outcome }: { readonly outcome: string }): void {
  hookRuns.add({ hook, outcome });
}

/** The same store, with its latency and errors counted. A compare-and-set that loses is no error. */
export function measured(store: Store): Store {
  for (const operation of ['read', 'write', 'watch']) storeErrors.add({ operation }, 0);
  for (const operation of ['read', 'write'] as const) observe(operation, 0, 0);
  return {
    description: store.description,
    read: () => timed('read', store.read()),
    compareAndSet: (record, version) => timed('write', store.compareAndSet(record, version)),
    watch(onSnapshot, onError, ...rest) {
      const counted = (error: unknown): void => {
        storeErrors.add({ operation: 'watch' });
        onError(error);
      };
      store.watch(onSnapshot, counted, ...rest);
    },
    close: () => store.close(),
  };
}

function timed<T>(operation: StoreOperation, call: Promise<T>): Promise<T> {
  const startedAtMs = performance.now();
  call.then(
    () => observe(operation, (performance.now() - startedAtMs) / 1000, 1),
    () => storeErrors.add({ operation }),
  );
  return call;
}

function observe(operation: StoreOperation, seconds: number, times: number): void {
  for (const bound of STORE_BUCKETS_SECONDS) {
    storeLatency.bucket.add(
      { operation, le: bound === Infinity ? '+Inf' : String(bound) },
      seconds <= bound ? times : 0,
    );
  }
  storeLatency.sum.add({ operation }, seconds);
  storeLatency.count.add({ operation }, times);
}

import { counter, Tally, type Metric } from '../../base/metrics.ts';
import type { StoreCall } from '../feature.ts';
import type { HistogramCounts } from './expose.ts';

const BUCKETS_SECONDS = [0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, Infinity];

/** The latency and the errors of the core's calls to the store. Every series starts at 0. */
export class StoreMetrics {
  readonly latency: HistogramCounts = {
    name: 'store_request_duration_seconds',
    help: 'How long the store took to answer.',
    series: { bucket: new Tally(), sum: new Tally(), count: new Tally() },
  };
  private readonly errors = new Tally();

  constructor() {
    for (const operation of ['read', 'write', 'watch']) this.errors.add({ operation }, 0);
    for (const operation of ['read', 'write']) this.addLatency(operation, 0, 0);
  }

  count(call: StoreCall): void {
    if (call.kind === 'failed') this.errors.add({ operation: call.operation });
    else this.addLatency(call.operation, call.durationMs / 1000, 1);
  }

  errorCounter(): Metric {
    return counter('store_errors_total', 'Calls to the store that failed.', this.errors.read());
  }

  private addLatency(operation: string, seconds: number, calls: number): void {
    const { bucket, sum, count } = this.latency.series;
    for (const bound of BUCKETS_SECONDS) {
      bucket.add({ operation, le: bound === Infinity ? '+Inf' : String(bound) }, seconds <= bound ? calls : 0);
    }
    sum.add({ operation }, seconds);
    count.add({ operation }, calls);
  }
}

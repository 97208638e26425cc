/** How an add-on puts a number on `/metrics` without loading prom-client. */

export const PREFIX = 'redis_autopilot_';

/** Discovery publishes this one too. */
export const LAST_BACKUP_METRIC = 'backup_last_success_timestamp_seconds';

export type Labels = Readonly<Record<string, string>>;

export interface Sample {
  readonly labels?: Labels;
  readonly value: number;
}

/** Null leaves the metric out, for a value that is unknown or does not apply. */
export type Reading = number | null | readonly Sample[];

export interface Metric {
  /** Without the prefix, and with its unit last: `backup_lag_seconds`. A counter's ends in `_total`. */
  readonly name: string;
  readonly help: string;
  /** A gauge unless given. */
  readonly type?: 'gauge' | 'counter';
  /** Called at each scrape, on the agent's event loop: it gives what is already known, and does no I/O. */
  read(): Reading;
}

const metrics = new Map<string, Metric>();

/** Gives the function that withdraws the metric again. */
export function publish(metric: Metric): () => void {
  metrics.set(metric.name, metric);
  return () => void metrics.delete(metric.name);
}

export function published(): Metric[] {
  return [...metrics.values()];
}

/** Counts by labels, for a counter's `read`. */
export class Tally {
  private readonly counts = new Map<string, Sample>();

  /** Add 0 for each set of labels that is known ahead: Prometheus sees no increase in a series that begins at 1. */
  add(labels: Labels, amount = 1): void {
    const key = JSON.stringify(labels);
    this.counts.set(key, { labels, value: (this.counts.get(key)?.value ?? 0) + amount });
  }

  readonly read = (): Sample[] => [...this.counts.values()];
}

/** For a value that is in hand at the scrape. */
export function gauge(name: string, help: string, reading: Reading): Metric {
  return { name, help, read: () => reading };
}

export function counter(name: string, help: string, reading: Reading): Metric {
  return { ...gauge(name, help, reading), type: 'counter' };
}

export function seconds(ms: number | null | undefined): number | null {
  return ms === null || ms === undefined ? null : ms / 1000;
}

/** How a feature puts a number on `/metrics` without loading prom-client. */

export const PREFIX = 'redis_autopilot_';

/** The backup feature sets this metric, and the discovery feature publishes its value too. */
export const LAST_BACKUP_METRIC = 'backup_last_success_timestamp_seconds';

export type Labels = Readonly<Record<string, string>>;

export interface Sample {
  readonly labels?: Labels;
  readonly value: number;
}

/** Null leaves the metric out, for a value that is unknown or does not apply. */
export type Reading = number | null | readonly Sample[];

export interface Metric {
  /** The name without PREFIX and with its unit last: `backup_lag_seconds`. A counter's name ends in `_total`. */
  readonly name: string;
  readonly help: string;
  /** The default is a gauge. */
  readonly type?: 'gauge' | 'counter';
  /** Gives a value that is already known. It must do no I/O, since each scrape calls it on the agent's event loop. */
  read(): Reading;
}

const metrics = new Map<string, Metric>();

/** Adds a metric to `/metrics`, and gives the function that removes it. */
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

/** A gauge with a fixed reading, for code that builds its metrics anew at each scrape. */
export function gauge(name: string, help: string, reading: Reading): Metric {
  return { name, help, read: () => reading };
}

export function counter(name: string, help: string, reading: Reading): Metric {
  return { ...gauge(name, help, reading), type: 'counter' };
}

export function seconds(ms: number | null | undefined): number | null {
  return ms === null || ms === undefined ? null : ms / 1000;
}

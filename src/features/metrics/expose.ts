import { Counter, Gauge, Registry, type Histogram } from 'prom-client';
import { PREFIX, type Labels, type Metric, type Tally } from '../../base/metrics.ts';

export interface HistogramCounts extends Pick<Metric, 'name' | 'help'> {
  /** By the suffix of the series' name. */
  readonly series: Readonly<Record<'bucket' | 'sum' | 'count', Tally>>;
}

/** Renders a scrape. Each scrape has a registry of its own, so that a series which no longer applies is gone. */
export async function expose(
  metrics: readonly Metric[],
  common: Labels,
  histograms: readonly HistogramCounts[] = [],
): Promise<{ type: string; body: string }> {
  const registry = new Registry();
  registry.setDefaultLabels(common);
  for (const metric of metrics) register(registry, metric);
  for (const counts of histograms) registry.registerMetric(histogramOf(counts));
  return { type: registry.contentType, body: await registry.metrics() };
}

function register(registry: Registry, metric: Metric): void {
  const reading = metric.read();
  const samples = typeof reading === 'number' ? [{ labels: {}, value: reading }] : (reading ?? []);
  if (samples.length === 0) return;
  const options = {
    name: PREFIX + metric.name,
    help: metric.help,
    labelNames: [...new Set(samples.flatMap(({ labels = {} }) => Object.keys(labels)))],
    registers: [registry],
  };
  const made = metric.type === 'counter' ? new Counter(options) : new Gauge(options);
  for (const { labels = {}, value } of samples) made.inc({ ...labels }, value);
}

/**
 * prom-client's Histogram cannot start from earlier counts. A registry accepts any object with the same `get` method.
 */
function histogramOf(counts: HistogramCounts): Histogram {
  const name = PREFIX + counts.name;
  const values = Object.entries(counts.series).flatMap(([suffix, tally]) =>
    tally.read().map(({ labels, value }) => ({ metricName: `${name}_${suffix}`, labels: { ...labels }, value })),
  );
  const metric = { name, help: counts.help, type: 'histogram', values };
  return { name, get: () => Promise.resolve(metric) } as unknown as Histogram;
}

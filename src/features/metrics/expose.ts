import { Counter, Gauge, Registry, type Histogram } from 'prom-client';
import { storeLatency } from './calls.ts';
import { PREFIX, type Labels, type Metric } from '../../base/metrics.ts';

/** Each scrape has a registry of its own, so that a series which no longer applies is gone. */
export async function expose(metrics: readonly Metric[], common: Labels): Promise<{ type: string; body: string }> {
  const registry = new Registry();
  registry.setDefaultLabels(common);
  for (const metric of metrics) register(registry, metric);
  registry.registerMetric(storeHistogram());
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

/** prom-client's Histogram cannot start from earlier counts, but a registry takes whatever answers `get` as one does. */
function storeHistogram(): Histogram {
  const name = `${PREFIX}store_request_duration_seconds`;
  const values = Object.entries(storeLatency).flatMap(([suffix, tally]) =>
    tally.read().map(({ labels, value }) => ({ metricName: `${name}_${suffix}`, labels: { ...labels }, value })),
  );
  const metric = { name, help: 'How long the store took to answer.', type: 'histogram', values };
  return { name, get: () => Promise.resolve(metric) } as unknown as Histogram;
}

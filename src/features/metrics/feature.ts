import { published } from '../../base/metrics.ts';
import type { StartFeature } from '../feature.ts';
import { FailoverMetrics } from './failovers.ts';
import { memberMetrics, processMetrics } from './member.ts';
import { StoreMetrics } from './store-metrics.ts';

/**
 * Serves `/metrics`. Other features add theirs with `publish` of base/metrics.ts. Counting begins at the start, but
 * prom-client is loaded at the first scrape, so that an agent that nobody scrapes never pays for it.
 */
export const startMetrics: StartFeature = (context) => {
  const failovers = new FailoverMetrics();
  const store = new StoreMetrics();
  context.onStatus(({ record }) => failovers.onRecord(record));
  context.onStoreCall((call) => store.count(call));

  context.route('/metrics', async () => {
    const { expose } = await import('./expose.ts');
    const status = context.status();
    const metrics = [
      ...memberMetrics(status),
      ...failovers.metrics(status.record),
      ...processMetrics(),
      store.errorCounter(),
      ...published(),
    ];
    const labels = { group: context.settings.group, member: status.name };
    return { status: 200, ...(await expose(metrics, labels, [store.latency])) };
  });
  return {};
};

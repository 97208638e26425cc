import type { StartFeature } from '../feature.ts';
import type { Settings } from '../../config/schema.ts';
import { expectHookRuns } from './calls.ts';
import { Failovers } from './failovers.ts';
import { published } from '../../base/metrics.ts';
import { memberMetrics, processMetrics } from './member.ts';

/** Counts from the start, and loads prom-client at the first scrape: an agent that nobody scrapes never pays for it. */
export const startMetrics: StartFeature = (context) => {
  const { settings } = context;
  const failovers = new Failovers();
  context.onStatus(({ record }) => failovers.follow(record));
  expectHooks(settings);
  context.onSettings(expectHooks);

  context.route('/metrics', async () => {
    const { expose } = await import('./expose.ts');
    const status = context.status();
    const metrics = [
      ...memberMetrics(status),
      ...failovers.metrics(status.record),
      ...processMetrics(),
      ...published(),
    ];
    return { status: 200, ...(await expose(metrics, { group: settings.group, member: status.name })) };
  });
  return { stop: () => undefined };
};

function expectHooks({ hooks }: Settings): void {
  for (const [hook, given] of Object.entries(hooks)) if (given) expectHookRuns(hook);
}

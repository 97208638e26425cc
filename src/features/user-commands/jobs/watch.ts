import { once } from 'node:events';
import { formatAddress } from '../../../base/address.ts';
import { describeError } from '../../../base/errors.ts';
import { LogRateLimiter } from '../../../base/log-rate-limiter.ts';
import { watchService } from '../../../adapters/service-watch/watch.ts';
import type { Job } from './job.ts';
import type { Watch } from '../../../config/sections/jobs.ts';

/**
 * Runs a command whenever a service's instances change. Runs never overlap, and each gets the difference from the last
 * successful one.
 */
export async function runWatch(job: Job, watch: Watch): Promise<void> {
  const { command, timeoutMs, service = job.name, namespace, tag } = watch;
  let latest: readonly string[] = [];
  let lastDelivered: readonly string[] = [];
  let delivering: Promise<void> | null = null;

  const deliver = async (): Promise<void> => {
    let instances: readonly string[];
    do {
      instances = latest;
      const env = {
        AUTOPILOT_WATCH_SERVICE: service,
        AUTOPILOT_WATCH_INSTANCES: instances.join(' '),
        AUTOPILOT_WATCH_ADDED: without(instances, lastDelivered).join(' '),
        AUTOPILOT_WATCH_REMOVED: without(lastDelivered, instances).join(' '),
      };
      const result = await job.run(command, { timeoutMs, env });
      job.report(result);
      if (result.outcome === 'ok') lastDelivered = instances;
    } while (instances !== latest && !job.signal.aborted);
    delivering = null;
  };

  const errors = new LogRateLimiter();
  await watchService(
    job.environment.settings(),
    { service, namespace, tag },
    (endpoints) => {
      latest = endpoints.map(({ host, port }) => formatAddress(host, port));
      delivering ??= deliver();
    },
    job.signal,
    (error) => {
      const cause = describeError(error).replace(/\.$/, '');
      if (errors.admit(cause)) job.log('warn', `cannot see ${service}: ${cause}`);
    },
  );
  if (!job.signal.aborted) await once(job.signal, 'abort');
  await delivering;
}

function without(all: readonly string[], some: readonly string[]): string[] {
  const excluded = new Set(some);
  return all.filter((item) => !excluded.has(item));
}

import type { Report } from '../model/report.ts';
import type { Intent } from './intent.ts';
import type { Needs } from './member-state.ts';
import type { Step } from './step.ts';

/** What this member says of its own Redis, in its reports and its status. */
export function redisReport(
  step: Step,
  { redis, data, options }: Needs<'redis' | 'data' | 'options'>,
  intent?: Intent,
): Report['redis'] {
  const { view } = redis;
  if (!view || redis.isSilentFor(step, options.busyTimeoutMs)) return null;
  return {
    runId: view.runId,
    loading: view.loading,
    linked: intent?.linked ?? false,
    lagBytes: intent?.lagBytes ?? null,
    announced: view.announced,
    server: view.server,
    replId: view.replId,
    dataState: data.state,
    diverged: data.divergence ? true : undefined,
  };
}

import type { Feature, FeatureContext } from '../feature.ts';
import { trackSource } from './source-tracker.ts';
import { sourceOf } from './source.ts';

/**
 * Tells the core where the source is, for as long as the group is a standby. Every member does so, since any may become
 * the primary.
 */
export function startStandby(context: FeatureContext): Feature {
  const source = sourceOf(context.settings);
  let tracking: AbortController | null = null;
  let hasLoggedNoEffect = false;
  const stop = (): void => {
    tracking?.abort();
    tracking = null;
  };
  if (!source) return { stop };

  context.onStatus(({ record }) => {
    if (record?.standby) {
      if (!tracking) void trackSource(source, context, (tracking = new AbortController()).signal);
    } else if (record && !hasLoggedNoEffect) {
      hasLoggedNoEffect = true;
      context.log.info('The group is not a standby, so standbyOf has no effect and can be removed.');
    }
    if (record && !record.standby) stop();
  });
  return { stop };
}

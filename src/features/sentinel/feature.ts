import type { StartFeature } from '../feature.ts';

export const startSentinel: StartFeature = async (context) => {
  if (context.settings.sentinelPort === 0) return {};
  return (await import('./server.ts')).serveSentinel(context);
};

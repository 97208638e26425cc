import type { StartFeature } from '../feature.ts';
import { ProxyLinks } from './links.ts';

/** Tells the group's proxies where the primary is, and has them finish their commands before a handover. */
export const startProxies: StartFeature = (context) => {
  const links = new ProxyLinks(context);
  context.onProxy((connection) => links.add(connection));
  context.onStatus((status) => links.onStatus(status));
  context.onSettings((settings) => (links.strict = settings.strict));
  return { stop: () => links.close() };
};

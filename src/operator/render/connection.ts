import type { ObjectManifest } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { manifestOf } from './metadata.ts';
import { PORTS } from './pod-parts.ts';

export const CONNECTION_SUFFIX = '-connection';

export function hostOf({ name, namespace }: DesiredGroup, viaProxy: boolean | undefined): string {
  return `${name}-${viaProxy ? 'proxy' : 'primary'}.${namespace}.svc`;
}

/** What an application needs, under the keys of the Service Binding specification. Undefined if it is turned off. */
export function connectionSecretOf(
  group: DesiredGroup,
  storedPassword: string | undefined,
  viaProxy = group.spec.proxy?.enabled,
): ObjectManifest | undefined {
  const { spec } = group;
  if (!spec.connectionSecret.enabled) return undefined;
  // An agent reads the password without the line ends that follow it.
  const password = storedPassword?.replace(/[\r\n]+$/, '');
  const host = hostOf(group, viaProxy);
  const login = password ? `default:${encodeURIComponent(password)}@` : '';
  const uri = `${spec.tls ? 'rediss' : 'redis'}://${login}${host}:${PORTS.redis}`;
  const texts = { type: 'redis', host, port: String(PORTS.redis), uri, ...(password && { password }) };
  const data = Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return manifestOf(group, 'Secret', { data: Object.fromEntries(data) }, CONNECTION_SUFFIX);
}

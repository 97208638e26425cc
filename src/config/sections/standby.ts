import { parseAddress } from '../../base/address.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { boolean, matching, password, path, scalar } from '../kinds.ts';
import { setting } from '../setting.ts';

export type SourceUrl = { readonly tls: boolean } & (
  | { readonly kind: 'redis'; readonly endpoint: Endpoint }
  | { readonly kind: 'sentinel'; readonly sentinels: readonly Endpoint[]; readonly masterName: string }
);

const ADDRESS = /^(\[[\da-f:.]+\]|\w[\w.-]{0,252})(:\d{1,5})?$/i;
const MAX_SENTINELS = 16;

export function parseSourceUrl(url: string): SourceUrl | undefined {
  const [, scheme = '', hosts = '', name = ''] = /^([a-z+]+):\/\/([^/]+)(?:\/([^\s/@?#]*)\/?)?$/i.exec(url) ?? [];
  const addresses = hosts.split(',').map((address) => address.trim());
  if (addresses.length > MAX_SENTINELS || !addresses.every((address) => ADDRESS.test(address))) return undefined;
  const direct = /^rediss?$/i.test(scheme);
  const endpoints = addresses.map((address) => parseAddress(address, direct ? 6379 : 26379));
  const [endpoint] = endpoints;
  if (!endpoint || endpoints.some(({ port }) => port < 1 || port > 65535)) return undefined;
  const tls = /(ss|\+tls)$/i.test(scheme);
  // A database number other than the customary /0 is refused, because replication copies every database.
  if (direct) return endpoints.length === 1 && /^0?$/.test(name) ? { kind: 'redis', tls, endpoint } : undefined;
  if (!/^sentinel(\+tls)?$/i.test(scheme) || name === '') return undefined;
  return { kind: 'sentinel', tls, sentinels: endpoints, masterName: name };
}

const url = scalar(
  'url',
  'redis://host:port, rediss://host:port or sentinel://host:port,host:port/master-name. ' +
    'A password goes in AUTOPILOT_STANDBY_PASSWORD or its file, never in the URL',
  (text) => (parseSourceUrl(text) ? text : undefined),
);

export const standbySettings = {
  standbyOf: setting(
    'standbyOf',
    url,
    'The source: a Redis, or its Sentinels, that a new group follows until promoted.',
  ),
  standbyRoutesToSource: setting(
    'standbyRoutesToSource',
    boolean,
    'Until the promotion, the Sentinel port and the proxy lead to the source.',
    { default: 'false' },
  ),
  standbyUser: setting(
    'standbyUser',
    matching('name', /^\S{1,256}$/, 'a name without spaces'),
    "The source's ACL user.",
    {
      derived: 'the default user',
    },
  ),
  standbyPassword: setting('standbyPassword', password, "The source's password.", { secret: true }),
  standbyPasswordFile: setting('standbyPasswordFile', path, "File that holds the source's password."),
  standbySentinelPassword: setting('standbySentinelPassword', password, "The password of the source's Sentinels.", {
    secret: true,
  }),
  standbySentinelPasswordFile: setting('standbySentinelPasswordFile', path, "File that holds the Sentinels' password."),
};

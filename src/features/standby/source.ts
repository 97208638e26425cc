/** The outside Redis that a standby follows, and connections to it and its Sentinels. */
import type { ConnectionOptions } from 'node:tls';
import { UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { RedisCommand } from '../../adapters/redis/client.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';
import { parseSourceUrl, type SourceUrl } from '../../config/sections/standby.ts';
import { RemoteServer } from './remote-server.ts';

export interface SourceConnector {
  readonly url: SourceUrl;
  redis(endpoint: Endpoint): RemoteServer;
  sentinel(endpoint: Endpoint): RemoteServer;
}

export function sourceOf(settings: Settings): SourceConnector | null {
  const url = parseSourceUrl(settings.standbyOf ?? '');
  if (!url) return null;
  if (url.tls && !keyringOf(settings).current.tls) {
    throw new UserError(
      `The source ${settings.standbyOf} needs TLS, and Redis can dial it only with a certificate of its own.`,
      "Set AUTOPILOT_TLS_DIR, and add the source's authority to its ca.crt.",
    );
  }
  // The certificate's authority is checked and its name is not, as Redis does when it replicates from the source.
  const tls = (): ConnectionOptions | undefined =>
    url.tls ? { ...keyringOf(settings).current.tls?.toMember, checkServerIdentity: () => undefined } : undefined;
  const login = (user: string | undefined, password: string | undefined): RedisCommand[] =>
    user ? [['AUTH', user, password ?? 'none']] : password ? [['AUTH', password]] : [];
  return {
    url,
    redis: (endpoint) => new RemoteServer(endpoint, login(settings.standbyUser, settings.standbyPassword), tls),
    sentinel: (endpoint) => new RemoteServer(endpoint, login(undefined, settings.standbySentinelPassword), tls),
  };
}

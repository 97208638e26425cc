import type { ConnectionOptions } from 'node:tls';
import { localHost } from '../../base/address.ts';
import type { Settings } from '../schema.ts';
import { keyringOf } from './keyring.ts';

/** Connection options, under the names that ioredis uses. `tls` also suits `tls.connect`. */
export interface RedisAccess {
  readonly host: string;
  readonly port: number;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly tls: ConnectionOptions | undefined;
}

/** Settings as `planRedis` gives them. It adds `redisHost`, from the `bind` of the user's Redis configuration. */
export type PlannedSettings = Settings & { readonly redisHost?: string };

/** How to connect to this member's Redis as the agent. Call this for each new connection, since credentials rotate. */
export function ownRedisAccess(settings: PlannedSettings): RedisAccess {
  const { login, tls } = keyringOf(settings).current;
  return {
    host: settings.redisHost ?? localHost(settings.bind),
    port: settings.redisPort,
    username: login.user,
    password: login.passwords[0],
    tls: tls?.toOwnRedis,
  };
}

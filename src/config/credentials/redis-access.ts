import type { ConnectionOptions } from 'node:tls';
import { localHost } from '../../base/address.ts';
import type { Settings } from '../schema.ts';
import { keyringOf } from './keyring.ts';

/** Named as ioredis names them. `tls` also suits `tls.connect`. */
export interface RedisAccess {
  readonly host: string;
  readonly port: number;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly tls: ConnectionOptions | undefined;
}

/** Settings that have been through `planRedis`, which knows the `bind` of the user's Redis configuration. */
export type PlannedSettings = Settings & { readonly redisHost?: string };

/** How to connect to this member's Redis as the agent. Ask for each new connection, since credentials rotate. */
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

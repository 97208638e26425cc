/** How the Redis of a standby's primary attaches to the source. */
import { tlsFilesOf } from '../../config/credentials/tls.ts';
import { configSet, type RedisCommand } from './client.ts';
import type { Settings } from '../../config/schema.ts';
import { parseSourceUrl } from '../../config/sections/standby.ts';

/**
 * The port that a standby announces to its source. Nothing listens on it. Sentinels never forget a replica, and if they
 * could reach this one, they would keep demoting it after its promotion.
 */
export const UNLISTED_PORT = 1;

export interface StandbySourceCommands {
  /** Sent before Redis is pointed at the source. */
  readonly attach: readonly RedisCommand[];
  /** Sent with every other desired state. */
  readonly detach: readonly RedisCommand[];
}

export function standbySourceCommands(settings: Settings): StandbySourceCommands | undefined {
  const url = parseSourceUrl(settings.standbyOf ?? '');
  if (!url) return undefined;
  const dropsTls = !url.tls && tlsFilesOf(settings) !== null;
  return {
    attach: [
      configSet('replica-announce-port', UNLISTED_PORT),
      configSet('masteruser', settings.standbyUser ?? ''),
      // Redis sends its masteruser only when it has a masterauth.
      configSet('masterauth', settings.standbyPassword ?? (settings.standbyUser ? 'none' : '')),
      ...(dropsTls ? [configSet('tls-replication', 'no')] : []),
    ],
    detach: dropsTls ? [configSet('tls-replication', 'yes')] : [],
  };
}

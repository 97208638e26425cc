/** How the Redis of a standby's primary attaches to the source. */
import { tlsFilesOf } from '../../config/credentials/tls.ts';
import type { RedisCommand } from './client.ts';
import type { Settings } from '../../config/schema.ts';
import { parseSourceUrl } from '../../config/sections/standby.ts';

/**
 * The port that a standby announces to its source. Sentinels never forget a replica, and would go on demoting this one
 * after its promotion, so they are given an address at which they find nobody.
 */
export const UNLISTED_PORT = 1;

export interface SourceLink {
  /** Before Redis is pointed at the source. */
  readonly attach: readonly RedisCommand[];
  /** Before it takes any other desired state. */
  readonly detach: readonly RedisCommand[];
}

export function sourceLinkOf(settings: Settings): SourceLink | undefined {
  const url = parseSourceUrl(settings.standbyOf ?? '');
  if (!url) return undefined;
  const set = (name: string, value: string | number): RedisCommand => ['CONFIG', 'SET', name, value];
  const dropsTls = !url.tls && tlsFilesOf(settings) !== null;
  return {
    attach: [
      set('replica-priority', 0),
      set('replica-announce-port', UNLISTED_PORT),
      set('masteruser', settings.standbyUser ?? ''),
      // Redis sends its masteruser only when it has a masterauth.
      set('masterauth', settings.standbyPassword ?? (settings.standbyUser ? 'none' : '')),
      ...(dropsTls ? [set('tls-replication', 'no')] : []),
    ],
    detach: dropsTls ? [set('tls-replication', 'yes')] : [],
  };
}

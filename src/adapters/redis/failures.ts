import { errorCode } from '../../base/errors.ts';
import type { FailureCause } from '../../core/model/redis.ts';
import { describeReply } from './client.ts';
import { LoginRefused } from './handshake.ts';

/** Why Redis gave no answer that the agent can use. */
export interface RedisFailure {
  readonly reason: string;
  readonly cause: FailureCause;
}

export function failureFrom(error: unknown): RedisFailure {
  const reason = describeReply(error);
  if (error instanceof LoginRefused || /^(NOAUTH|WRONGPASS)/.test(reason)) return { reason, cause: 'login' };
  if (reason.includes('max number of clients')) return { reason: 'it has reached maxclients', cause: 'full' };
  if (reason.startsWith('BUSY')) return { reason, cause: 'busy' };
  return { reason, cause: errorCode(error) === 'ETIMEDOUT' ? 'silent' : 'refused' };
}

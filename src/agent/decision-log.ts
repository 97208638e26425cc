import { formatAddress } from '../base/address.ts';
import type { Logger } from '../base/log.ts';
import { LogRateLimiter } from '../base/log-rate-limiter.ts';
import type { Decision } from '../core/io.ts';
import { FENCED } from '../core/model/redis.ts';

/**
 * Logs the core's decisions. A decision that repeats the last of its kind is a retry or a renewal. It is logged at its
 * own level once a minute, and otherwise at debug level.
 */
export class DecisionLog {
  private readonly last = new Map<Decision['kind'], { key: string; repeats: LogRateLimiter }>();

  constructor(private readonly log: Logger) {}

  write(decision: Decision): void {
    const fields = { action: decision.kind, ...detailsOf(decision) };
    const level = levelOf(decision);
    // A debug note is not remembered as the last of its kind, or the warning before it would be logged again.
    if (level === 'debug') return this.log.debug(fields, decision.reason);

    const key = JSON.stringify([decision.reason, fields]);
    let last = this.last.get(decision.kind);
    if (last?.key !== key) this.last.set(decision.kind, (last = { key, repeats: new LogRateLimiter() }));
    this.log[last.repeats.admit(key) ? level : 'debug'](fields, decision.reason);
  }
}

function levelOf(decision: Decision): 'debug' | 'info' | 'warn' | 'error' {
  if (decision.kind === 'note') return decision.level;
  return decision.kind === 'killRedis' ? 'warn' : 'info';
}

/** The log field `posture` holds the kind of desired state. Users' log queries depend on that name. */
function detailsOf(decision: Decision): object {
  if (decision.kind === 'write') {
    const { epoch, state, primary } = decision.record;
    return { epoch, state, primary: primary?.name };
  }
  if (decision.kind !== 'steer') return {};
  const { desired } = decision;
  switch (desired.kind) {
    case 'parked':
      return { posture: desired.kind };
    case 'replica':
      return { posture: desired.kind, upstream: formatAddress(desired.upstream.host, desired.upstream.port) };
    case 'primary':
      return desired.minReplicas === FENCED
        ? { posture: desired.kind, fenced: true }
        : { posture: desired.kind, minReplicas: desired.minReplicas, pauseMs: desired.pauseMs || undefined };
  }
}

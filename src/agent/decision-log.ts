import { formatAddress } from '../base/address.ts';
import type { Logger } from '../base/log.ts';
import { Repeats } from '../base/repeats.ts';
import type { Decision } from '../core/io.ts';
import { FENCED } from '../core/model/redis.ts';

/** Logs each decision once. One that repeats the last of its kind is a retry or a renewal, and shows once a minute. */
export class DecisionLog {
  private readonly last = new Map<Decision['kind'], { key: string; repeats: Repeats }>();

  constructor(private readonly log: Logger) {}

  write(decision: Decision): void {
    const fields = { action: decision.kind, ...detailsOf(decision) };
    const key = JSON.stringify([decision.reason, fields]);
    let last = this.last.get(decision.kind);
    if (last?.key !== key) this.last.set(decision.kind, (last = { key, repeats: new Repeats() }));

    const level = decision.kind === 'note' ? decision.level : decision.kind === 'killRedis' ? 'warn' : 'info';
    this.log[last.repeats.isNews(key) ? level : 'debug'](fields, decision.reason);
  }
}

/** `posture` is the log's released name for the kind of desired state. */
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

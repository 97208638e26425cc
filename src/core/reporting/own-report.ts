import { stampOf, type GroupRecord } from '../model/record.ts';
import { REPORT_FORMAT, type Report } from '../model/report.ts';
import type { Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import { redisReport } from '../state/redis-report.ts';
import type { Step } from '../state/step.ts';

/** All that this member has to tell its peers in this step. */
export function ownReport(
  step: Step,
  state: Needs<'options' | 'redis' | 'data' | 'fitness' | 'stop' | 'portChecks'>,
  record: GroupRecord,
  intent: Intent,
): Report {
  const { options, redis, fitness, stop, portChecks } = state;
  return {
    format: REPORT_FORMAT,
    groupId: record.groupId,
    name: options.name,
    incarnation: options.incarnation,
    stamp: stampOf(record),
    relay: null,
    priority: fitness.priority,
    unfit: fitness.unfitReason,
    stopping: stop.isRequested,
    readable: intent.readable ?? false,
    redis: redisReport(step, state, intent),
    lockedOut: (redis.isLockedOut && redis.failure) || undefined,
    wantsPortCheck: portChecks.wantsCheck(step) || undefined,
    portsOpen: portChecks.results,
    heartbeat: intent.heartbeat ?? null,
    promise: intent.promise ?? null,
    suspects: intent.suspects ?? false,
    sealed: intent.sealed ?? false,
    released: intent.released ?? false,
    finalOffset: intent.finalOffset ?? null,
    restoring: intent.restoring,
  };
}

import type { GroupRecord } from '../model/record.ts';
import { isParked } from '../model/redis.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { SILENT_REPLICA_BUSY_TIMEOUTS } from '../timing.ts';
import type { SetAside } from './set-aside.ts';

/** Deals with a Redis that runs but does not work. The mildest remedy comes first, and no kill may lose data. */
export class SickRedis {
  private scriptStoppedAtMs = -Infinity;
  private killedAtMs = -Infinity;
  /** The run ids of the processes that have been killed as silent replicas. */
  private readonly killedReplicas = new Set<string>();

  constructor(
    private readonly state: Needs<'options' | 'timing' | 'redis' | 'data' | 'peers' | 'stop'>,
    private readonly setAside: Pick<SetAside, 'hasCopy'>,
  ) {}

  /** Acts once Redis has given no view for the busy timeout. */
  update(step: Step, record: GroupRecord): void {
    const { redis, options } = this.state;
    if (record.paused || !redis.isSilentFor(step, options.busyTimeoutMs)) return;
    if (redis.failure === 'busy') return this.endScript(step, record);
    if (!options.canKillRedis || redis.mayBeLoading) return;
    if (redis.isLockedOut) return this.killIfReplaced(step, record, 'turns the agent away');
    const wasPrimary = redis.view ? redis.view.role === 'primary' : record.history.at(-1)?.from === options.name;
    if (wasPrimary) this.killIfReplaced(step, record, 'does not answer');
    else this.endSilentReplica(step, record);
  }

  /** Kills Redis if another primary serves and no data would be lost. `symptom` completes "Redis, which". */
  killIfReplaced(step: Step, record: GroupRecord, symptom: string): void {
    if (this.isReplaced(step, record)) this.kill(step, `${symptom}; ${record.primary?.name} has the data`);
  }

  /**
   * No write waits for a replica, so it gets longer than a primary. It may be at work on one slow write, which it would
   * meet again after a kill, so each kill doubles the wait.
   */
  private endSilentReplica(step: Step, record: GroupRecord): void {
    const { redis, options, stop } = this.state;
    const { view } = redis;
    // Without a link, Redis may be dropping its data for a full sync. In a stop, it may be saving.
    if (!view || !(view.linked || isParked(view)) || stop.isRequested) return;
    const earlierKills = this.killedReplicas.size - Number(this.killedReplicas.has(view.runId));
    const waitMs = SILENT_REPLICA_BUSY_TIMEOUTS * options.busyTimeoutMs * 2 ** earlierKills;
    if (!redis.isSilentFor(step, waitMs) || !this.isReplaced(step, record)) return;
    this.killedReplicas.add(view.runId);
    this.kill(step, `has not answered for ${waitMs} ms; ${record.primary?.name} has the data`);
  }

  private endScript(step: Step, record: GroupRecord): void {
    const { redis, options, timing } = this.state;
    if (step.hasPassed(this.scriptStoppedAtMs + timing.timeoutMs)) {
      this.scriptStoppedAtMs = step.nowMs;
      const reason = `stopping the script that has kept Redis busy for ${options.busyTimeoutMs} ms`;
      step.act({ kind: 'stopScript', reason });
    }
    if (!redis.isSilentFor(step, options.busyTimeoutMs + timing.scriptKillMs)) return;
    const symptom = 'runs a script that cannot be stopped';
    if (redis.view?.aofIsWhole) this.kill(step, `${symptom}; its append-only file has the data`);
    else this.killIfReplaced(step, record, symptom);
  }

  private isReplaced(step: Step, record: GroupRecord): boolean {
    const { options, peers, data, redis } = this.state;
    if (record.state !== 'serving' || record.primary.name === options.name) return false;
    if (!peers.current(record.primary.name, record, step.nowMs)?.heartbeat?.leased) return false;
    // The last view shows that Redis has nothing to lose, but that counts only while Redis still answers.
    const answers = !redis.isSilentFor(step, options.busyTimeoutMs);
    if (answers && (this.setAside.hasCopy || redis.view?.keys === 0)) return true;
    // Data that a lossy failover left behind must be set aside first, and only a running Redis can do that.
    const { saved, hasForeignWrites } = data;
    return saved?.groupId === record.groupId && !hasForeignWrites && saved.position.epoch >= record.lossyEpoch;
  }

  private kill(step: Step, why: string): void {
    const { redis, options, timing } = this.state;
    if (!step.hasPassed(this.killedAtMs + timing.killAgainMs)) return;
    this.killedAtMs = step.nowMs;
    const hearsCommands = redis.failure === 'busy' || !redis.isSilentFor(step, options.busyTimeoutMs);
    step.act({ kind: 'killRedis', hearsCommands, reason: `killing Redis, which ${why}` });
  }
}

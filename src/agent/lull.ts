import type { MemberOptions } from '../core/io.ts';
import type { MemberStatus, MemberSummary } from '../core/model/status.ts';
import { Alarm } from './alarm.ts';

interface Chore {
  readonly sinceMs: number;
  readonly resume: () => void;
  readonly cannotWait: (status: MemberStatus) => boolean;
}

/**
 * Keeps chores out of a failover's way. One that is slow is short of processor time or of its store, and so are the
 * groups that fail over beside it. So a lull lasts as long as the failover, but 2 T at most, and then twice as long as
 * the failover took, but T at most.
 */
export class Lull {
  private readonly chores = new Set<Chore>();
  private readonly alarm = new Alarm(() => this.follow(this.status()));
  private hadPrimary = false;
  private failoverSinceMs: number | null = null;
  private endsAtMs = -Infinity;

  constructor(
    private readonly status: () => MemberStatus,
    private readonly onBegin: () => void = () => {},
  ) {}

  /** It asks for the status, since on a busy host a chore's timer can fire before a change has been published. */
  get isOn(): boolean {
    this.follow(this.status());
    return performance.now() < this.endsAtMs;
  }

  /** Resolves when there is no lull, or when a status shows that the chore `cannotWait`. */
  over(cannotWait: Chore['cannotWait'] = () => false): Promise<void> {
    return new Promise((resume) => {
      this.chores.add({ sinceMs: performance.now(), resume, cannotWait });
      this.follow(this.status());
    });
  }

  follow(status: MemberStatus): void {
    const nowMs = performance.now();
    const timeoutMs = status.record?.timeoutMs ?? 0;
    if (!status.primary && this.hadPrimary) {
      this.failoverSinceMs = nowMs;
      this.endsAtMs = nowMs + 2 * timeoutMs;
      // Not `queueMicrotask`, which Node would first have to compile, in the middle of the failover.
      void Promise.resolve().then(this.onBegin);
    } else if (status.primary && this.failoverSinceMs !== null) {
      this.endsAtMs = nowMs + Math.min(2 * (nowMs - this.failoverSinceMs), timeoutMs);
      this.failoverSinceMs = null;
    }
    this.hadPrimary = status.primary !== null;

    for (const chore of this.chores) {
      // A member that keeps losing sight of the primary must still get its chores done.
      const isOverdue = nowMs - chore.sinceMs >= 3 * timeoutMs;
      if (nowMs < this.endsAtMs && !isOverdue && !chore.cannotWait(status)) continue;
      this.chores.delete(chore);
      chore.resume();
    }
    if (this.chores.size > 0) this.alarm.set(this.endsAtMs);
    else this.alarm.clear();
  }
}

/** Whether the other members may be unable to take writes until this one's Redis is back. */
export function needsOwnRedis(
  { name, members }: MemberStatus,
  { strict, minReplicas }: Pick<MemberOptions, 'strict' | 'minReplicas'>,
): boolean {
  const others = members.filter((member) => member.name !== name);
  return others.length <= Math.max(minReplicas, strict ? 1 : 0) || !others.every(couldLead);
}

function couldLead({ reachable, redis, standing, priority, unfit, stopping }: MemberSummary): boolean {
  const holdsData = redis === 'up' && (standing === 'voter' || standing === 'primary');
  return reachable && holdsData && priority !== 0 && unfit === null && !stopping;
}

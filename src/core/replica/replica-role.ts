import { Attachment } from './attachment.ts';
import { hasReached } from '../model/position.ts';
import { Progress } from './lag.ts';
import type { ServingRecord } from '../model/record.ts';
import type { Heartbeat, Report } from '../model/report.ts';
import type { Situation, Stance } from '../state/member-state.ts';
import { Stall } from './stall.ts';
import { Suspicion } from './primary-watch.ts';
import type { Turn } from '../state/step.ts';

/** The part of every member but the primary, for one epoch: promise, replicate, keep watch. */
export class Follower {
  readonly kind = 'follower';
  readonly suspicion: Suspicion;
  readonly progress = new Progress();
  readonly attachment: Attachment;

  private readonly stall: Stall;
  private heard: { readonly from: string; readonly heartbeat: Heartbeat } | null = null;
  private promise: Report['promise'] = null;
  private awaitedSinceMs = 0;

  constructor(
    private readonly self: Situation,
    nowMs: number,
  ) {
    this.suspicion = new Suspicion(self, nowMs);
    this.attachment = new Attachment(self);
    this.stall = new Stall(self);
  }

  onHeartbeat(report: Report, heartbeat: Heartbeat, nowMs: number): void {
    if (heartbeat.awaits !== this.heard?.heartbeat.awaits) this.awaitedSinceMs = nowMs;
    this.heard = { from: report.incarnation, heartbeat };
    this.self.data.learn(heartbeat.lineage);
    this.suspicion.onHeartbeat(report.incarnation, heartbeat, nowMs);
    if (report.redis) this.progress.onMilestone(report.redis.dataState.position.offset, nowMs);
  }

  decide(turn: Turn, record: ServingRecord): Stance {
    const { redis, data, ledger } = this.self;
    const { desired, reason } = this.attachment.decide(turn, record, this.heard?.heartbeat);
    const following = desired?.kind === 'replica';
    // An earlier agent may have sealed for an election that this one has yet to hear of. It would have parked Redis.
    if (this.heard && (ledger.confirmed || following) && this.heard.heartbeat.sentAtMs !== this.promise?.sentAtMs) {
      this.promise = { incarnation: this.heard.from, sentAtMs: this.heard.heartbeat.sentAtMs };
      this.self.promisedAtMs = turn.nowMs;
    }
    const view = following ? redis.view : null;
    const synced =
      view?.linked === true && view.user === this.attachment.user && data.dataState.position.epoch === record.epoch;
    const answers = view !== null && !redis.silentFor(turn, this.self.timing.timeoutMs);
    const stall = this.stall.follow(
      turn,
      record,
      answers && view.linked ? view : null,
      view && this.progress.nextAfter(view.offset),
    );
    const linked = synced && answers && stall === 'well' && !data.flaw;
    this.progress.measureLag(turn, linked ? view : null);
    if (following && stall === 'well') this.attachment.awaitLink(turn, record, linked);
    if (stall === 'relink') this.attachment.renew(turn);
    this.attachment.reportTroubles(turn, record);

    const awaits = linked ? (this.heard?.heartbeat.awaits ?? null) : null;
    const arrived = awaits !== null && hasReached(data.dataState.position, { epoch: record.epoch, offset: awaits });
    if (awaits !== null && !arrived) redis.watch(turn, this.awaitedSinceMs);
    const suspects = this.suspicion.decide(turn, record);
    const { options, unfit, stopping } = this.self;
    const { lag } = this.progress;
    const listensItself = view?.detour === undefined;
    return {
      desired,
      reason,
      linked,
      promise: this.promise,
      suspects,
      readable: lag !== null && lag.ms <= options.maxLagMs && !suspects && listensItself && unfit === null && !stopping,
      lagBytes: lag?.bytes ?? null,
      arrivedAt: arrived ? awaits : null,
    };
  }
}

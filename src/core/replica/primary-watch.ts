import { comparePositions } from '../model/position.ts';
import { memberOf, quorumOf, votersOf, type Election, type ServingRecord } from '../model/record.ts';
import { probeUser } from '../model/redis.ts';
import type { Heartbeat } from '../model/report.ts';
import { FORCE, type Situation } from '../state/member-state.ts';
import { electionFor, opened } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

/** A follower's watch on the primary, which ends in opening an election. */
export class Suspicion {
  /** The last sign that the primary takes writes. */
  writableAtMs = -Infinity;

  private signAtMs: number;
  private decidedAtMs: number;
  private probe: { readonly runId: string; readonly sentAtMs: number; pending: boolean } | null = null;
  /** The incarnation of the primary's agent that last sent a heartbeat. */
  private beatingAgent: string | null = null;
  private renewal = { count: -1, seenAtMs: 0 };

  constructor(
    private readonly self: Situation,
    nowMs: number,
  ) {
    this.signAtMs = this.decidedAtMs = nowMs;
  }

  onHeartbeat(from: string, heartbeat: Heartbeat, nowMs: number): void {
    this.beatingAgent = from;
    if (heartbeat.leased) this.self.signAtMs = this.signAtMs = nowMs;
    this.writableAtMs = heartbeat.writable && !heartbeat.handingOver ? nowMs : -Infinity;
  }

  onProbed(runId: string | null, nowMs: number): void {
    if (!this.probe?.pending) return;
    this.probe.pending = false;
    if (runId === this.probe.runId) this.self.signAtMs = this.signAtMs = this.writableAtMs = nowMs;
  }

  /** Whether this member suspects the primary. */
  decide(turn: Turn, record: ServingRecord): boolean {
    const { timing, ledger } = this.self;
    // Silence while this agent was itself stalled says nothing about the primary.
    if (turn.nowMs - this.decidedAtMs > timing.overdueMs) {
      this.signAtMs = Math.max(this.signAtMs, turn.nowMs - timing.overdueMs);
    }
    this.decidedAtMs = turn.nowMs;
    if (record.renewal.count !== this.renewal.count)
      this.renewal = { count: record.renewal.count, seenAtMs: turn.nowMs };
    if (turn.passed(this.signAtMs + timing.overdueMs)) this.askRedis(turn, record);
    const suspects = turn.passed(this.signAtMs + timing.timeoutMs);
    const election = this.forced(turn, suspects) ?? (suspects && !record.paused ? this.justified(turn, record) : null);
    if (election)
      ledger.propose(turn, opened(record, election), `opening election ${record.epoch + 1}: ${election.reason}`);
    return suspects;
  }

  /** A dead agent beside a healthy Redis is no reason to fail over. */
  private askRedis(turn: Turn, record: ServingRecord): void {
    const { heartbeatMs, overdueMs } = this.self.timing;
    const word = this.self.peers.recent(record.primary.name, record, turn.nowMs);
    // A full Redis turns a probe away too. This member's link to it shows that it is still the same primary.
    if (word?.lockedOut === 'full' && this.self.redis.view?.linked) {
      this.self.signAtMs = this.signAtMs = this.writableAtMs = turn.nowMs;
      return;
    }
    // An agent that had its Redis and has lost it is resigning. One that has just started may only be blind.
    if (word?.redis === null && !word.lockedOut && word.incarnation === this.beatingAgent) return;
    const primary = memberOf(record, record.primary.name);
    if (!primary || (this.probe && (this.probe.pending || !turn.passed(this.probe.sentAtMs + heartbeatMs)))) return;
    this.probe = { runId: record.primary.runId, sentAtMs: turn.nowMs, pending: true };
    const endpoint = { host: primary.host, port: primary.redisPort };
    turn.act({
      kind: 'probe',
      endpoint,
      groupId: record.groupId,
      user: probeUser(record.primary),
      timeoutMs: overdueMs,
    });
  }

  /** A primary that still serves gets the time to make a forced failover a lossless switchover. */
  private forced(turn: Turn, suspects: boolean): Election | null {
    const { request, options, timing, redis } = this.self;
    if (request?.kind !== 'failover' || request.to !== options.name || redis.view?.loading !== false) return null;
    if (!suspects && !turn.passed(request.seenAtMs + 3 * timing.timeoutMs)) return null;
    return { ...electionFor('forced', 'a failover was forced'), target: options.name };
  }

  private justified(turn: Turn, record: ServingRecord): Election | null {
    const { options, peers, timing } = this.self;
    const { name } = record.primary;
    const voters = votersOf(record);
    const election = electionFor('silence', `${name} has not answered as primary for ${timing.timeoutMs} ms`);
    if (voters.length > 0) {
      const suspecting = voters.filter(
        (voter) => voter.name === options.name || peers.current(voter.name, record, turn.nowMs)?.suspects,
      );
      if (suspecting.length > voters.length - quorumOf(record)) return election;
    } else if (!record.alone) {
      // The compare-and-set fails if the primary has renewed since.
      return turn.passed(this.renewal.seenAtMs + timing.slowLeaseMs) ? { ...election, exclusive: true } : null;
    }
    if (turn.passed(this.signAtMs + 2 * timing.timeoutMs)) {
      turn.trouble(
        'no-quorum',
        `${options.name} cannot reach the primary ${name}, and too few voters agree that it is gone.`,
        `Bring the other members back or mend the network. If ${name} is gone for good: ${FORCE} ${this.richest(turn, record)}`,
      );
    }
    return null;
  }

  /** The member in touch with the most data, which is the one to force a failover to. */
  private richest(turn: Turn, record: ServingRecord): string {
    const { options, peers, data } = this.self;
    let best = { name: options.name, position: data.dataState.position };
    for (const { name } of record.members) {
      const report = peers.recent(name, record, turn.nowMs);
      if (!report?.redis || report.stopping) continue;
      const { position } = report.redis.dataState;
      const order = comparePositions(position, best.position);
      if (order > 0 || (order === 0 && name < best.name)) best = { name, position };
    }
    return best.name;
  }
}

import { areVotersMute } from '../primary/backstop.ts';
import type { Resignation } from '../primary/handover.ts';
import { hasReached } from '../model/position.ts';
import { votersOf, type GroupRecord, type MemberEntry, type ServingRecord } from '../model/record.ts';
import type { RedisView } from '../model/redis.ts';
import type { Report } from '../model/report.ts';
import { isWilling, type Situation } from './member-state.ts';
import type { Turn } from './step.ts';

/** If the next primary's port is blocked too, it stays for this many timeouts, by when it has no voters left. */
const BLOCKED_AGAIN_TIMEOUTS = 10;

interface Check {
  sentAtMs: number;
  pending: boolean;
  /** When the first of the present run of failed tries was sent. */
  failingSinceMs: number;
  /** Undefined until it is known. */
  open: boolean | undefined;
}

/**
 * A firewall can block a Redis port and leave the agents in touch. A member cannot see that of its own port, so it
 * asks the others to try: as a primary whose voters acknowledge nothing, and then until the port is open again.
 */
export class PortChecks {
  /** No voter could connect to this member's Redis port, and no member has since. */
  blocked = false;
  private askedAtMs = -Infinity;
  private readonly checks = new Map<string, Check>();

  constructor(private readonly self: Situation) {}

  /** Whether the others should try this member's port. */
  isWanted({ nowMs }: Turn): boolean {
    return this.blocked || nowMs === this.askedAtMs;
  }

  /** What this member has found of the others' ports. */
  get findings(): Report['portsOpen'] {
    if (this.checks.size === 0) return undefined;
    return Object.fromEntries(
      [...this.checks].flatMap(([name, { open }]) => (open === undefined ? [] : [[name, open]])),
    );
  }

  /**
   * For a primary that has served since `sinceMs`. Nothing can be handed over through a blocked port, so its
   * resignation is a failover, and unconfirmed writes stay behind.
   */
  checkOwnPort(turn: Turn, record: ServingRecord, view: RedisView, sinceMs: number): Resignation | null {
    const { options, peers, timing, stopping } = this.self;
    if (record.paused || stopping || !areVotersMute(record, view, timing)) return null;
    const again = record.history.at(-1)?.cause === 'unreachable';
    if (!turn.passed(sinceMs + (again ? BLOCKED_AGAIN_TIMEOUTS * timing.timeoutMs : timing.heartbeatMs))) return null;
    this.askedAtMs = turn.nowMs;
    const voters = votersOf(record);
    if (voters.some(({ name }) => this.wordOf(name, turn, record) !== false)) return null;
    const successor = voters.find(({ name }) => couldWin(peers.current(name, record, turn.nowMs), record));
    if (!successor) return null;
    this.blocked = true;
    const reason = `no voter can connect to the Redis port of ${options.name}`;
    return { cause: 'unreachable', reason, target: successor.name, paused: null };
  }

  onChecked(name: string, open: boolean, nowMs: number): void {
    const check = this.checks.get(name);
    if (!check) return;
    check.pending = false;
    check.failingSinceMs = open ? Infinity : Math.min(check.failingSinceMs, check.sentAtMs);
    // One lost packet is no blocked port.
    check.open = open || (nowMs >= check.failingSinceMs + this.self.timing.leaseMs ? false : undefined);
  }

  upkeep(turn: Turn, record: GroupRecord): void {
    const { members } = record;
    if (this.blocked) this.blocked = members.length > 1 && !members.some(({ name }) => this.wordOf(name, turn, record));
    for (const member of members) {
      if (this.self.peers.recent(member.name, record, turn.nowMs)?.wantsPortCheck) this.check(turn, member);
      else this.checks.delete(member.name);
    }
  }

  private wordOf(name: string, turn: Turn, record: GroupRecord): boolean | undefined {
    const word = this.self.peers.recent(name, record, turn.nowMs)?.portsOpen?.[this.self.options.name];
    return typeof word === 'boolean' ? word : undefined;
  }

  private check(turn: Turn, { name, host, redisPort }: MemberEntry): void {
    const { heartbeatMs, overdueMs } = this.self.timing;
    const check = this.checks.get(name) ?? {
      sentAtMs: -Infinity,
      pending: false,
      failingSinceMs: Infinity,
      open: undefined,
    };
    this.checks.set(name, check);
    if (check.pending || !turn.passed(check.sentAtMs + heartbeatMs)) return;
    check.sentAtMs = turn.nowMs;
    check.pending = true;
    turn.act({ kind: 'checkPort', name, endpoint: { host, port: redisPort }, timeoutMs: overdueMs });
  }
}

function couldWin(report: Report | undefined, { floor }: ServingRecord): boolean {
  if (!report?.redis || report.unfit !== null || !isWilling(report)) return false;
  return report.redis.dataState.kind === 'proven' && hasReached(report.redis.dataState.position, floor);
}

import type { GroupRecord, MemberEntry } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import type { Needs } from './member-state.ts';
import type { Step } from './step.ts';

/** This member's tries to connect to another member's Redis port. */
interface PortCheck {
  sentAtMs: number;
  isPending: boolean;
  /** When the first of the present run of failed tries was sent. */
  failingSinceMs: number;
  /** Undefined until it is known. */
  open: boolean | undefined;
}

/**
 * A firewall can block a Redis port and leave the agents in touch. A member cannot test its own port from outside, so
 * it asks the others to, in its report, and they answer in theirs. `checkOwnPort` decides when to ask.
 */
export class PortChecks {
  private ownPortBlocked = false;
  private askedAtMs = -Infinity;
  private readonly checks = new Map<string, PortCheck>();

  constructor(private readonly state: Needs<'options' | 'peers' | 'timing'>) {}

  /** No voter could connect to this member's Redis port, and no member has since. */
  get isOwnPortBlocked(): boolean {
    return this.ownPortBlocked;
  }

  /** Whether this step's report asks the others to try this member's port. */
  wantsCheck({ nowMs }: Step): boolean {
    return this.ownPortBlocked || nowMs === this.askedAtMs;
  }

  /** What this member has found of the others' ports. */
  get results(): Report['portsOpen'] {
    if (this.checks.size === 0) return undefined;
    return Object.fromEntries(
      [...this.checks].flatMap(([name, { open }]) => (open === undefined ? [] : [[name, open]])),
    );
  }

  /** Whether the named member says that it can connect to this member's port. Undefined if it does not say. */
  isOwnPortOpenTo(name: string, record: GroupRecord, nowMs: number): boolean | undefined {
    const open = this.state.peers.recent(name, record, nowMs)?.portsOpen?.[this.state.options.name];
    return typeof open === 'boolean' ? open : undefined;
  }

  /** Asks the others to try this member's port. It counts for this step's report only. */
  askForCheck({ nowMs }: Step): void {
    this.askedAtMs = nowMs;
  }

  onOwnPortBlocked(): void {
    this.ownPortBlocked = true;
  }

  onChecked(name: string, open: boolean, nowMs: number): void {
    const check = this.checks.get(name);
    if (!check) return;
    check.isPending = false;
    check.failingSinceMs = open ? Infinity : Math.min(check.failingSinceMs, check.sentAtMs);
    // One failed try may be a lost packet, so a port counts as closed only after tries have failed for a while.
    check.open = open || (nowMs >= check.failingSinceMs + this.state.timing.leaseMs ? false : undefined);
  }

  /** Notices when this member's port is open again, and tries the port of each member that asks for it. */
  update(step: Step, record: GroupRecord): void {
    const { members } = record;
    this.ownPortBlocked &&=
      members.length > 1 && !members.some(({ name }) => this.isOwnPortOpenTo(name, record, step.nowMs));
    for (const member of members) {
      if (this.state.peers.recent(member.name, record, step.nowMs)?.wantsPortCheck) this.tryPort(step, member);
      else this.checks.delete(member.name);
    }
  }

  private tryPort(step: Step, { name, host, redisPort }: MemberEntry): void {
    const { heartbeatMs, overdueMs } = this.state.timing;
    const check = this.checks.get(name) ?? {
      sentAtMs: -Infinity,
      isPending: false,
      failingSinceMs: Infinity,
      open: undefined,
    };
    this.checks.set(name, check);
    if (check.isPending || !step.hasPassed(check.sentAtMs + heartbeatMs)) return;
    check.sentAtMs = step.nowMs;
    check.isPending = true;
    step.act({ kind: 'checkPort', name, endpoint: { host, port: redisPort }, timeoutMs: overdueMs });
  }
}

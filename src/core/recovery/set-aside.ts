import type { RosterEntry, ServingRecord } from '../model/record.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

const RETRY_TIMEOUTS = 5;

interface Attempt {
  /** Which data it is a copy of. */
  readonly replId: string | undefined;
  readonly runId: string | undefined;
  readonly offset: number | undefined;
  readonly atMs: number;
  result: 'pending' | 'kept' | { readonly failure: string };
}

/** Keeps a copy of data that is about to be overwritten, and that may exist nowhere else. */
export class SetAside {
  private attempt: Attempt | null = null;

  constructor(private readonly self: Situation) {}

  get pending(): boolean {
    return this.attempt?.result === 'pending';
  }

  /** Redis has applied nothing since a copy was kept. */
  get hasCopy(): boolean {
    return this.attempt?.result === 'kept' && this.isOfPresentData(this.attempt);
  }

  onDone(failure: string | null): void {
    if (this.attempt) this.attempt.result = failure === null ? 'kept' : { failure };
  }

  /** Whether the parked Redis may resync. If not, this sees to the copy. */
  isClear(turn: Turn, record: ServingRecord, entry: RosterEntry): boolean {
    const why = this.whyKeep(record, entry);
    return why === null || this.keep(turn, why) === 'kept';
  }

  keep(turn: Turn, why: string): 'pending' | 'kept' | 'failed' {
    const { redis, data, options, timing } = this.self;
    const { attempt } = this;
    const { runId, replId, offset: viewOffset } = redis.view ?? {};
    if (attempt?.result === 'pending') return 'pending';
    if (attempt && this.isOfPresentData(attempt) && attempt.replId === replId) {
      if (attempt.result === 'kept') return 'kept';
      turn.trouble(
        'set-aside-failed',
        `${options.name} cannot set its data aside, and does not resync: ${attempt.result.failure}.`,
        'Make room in its data directory. To drop the data instead, stop the member and empty the directory.',
      );
      if (!turn.passed(attempt.atMs + RETRY_TIMEOUTS * timing.timeoutMs)) return 'failed';
    }
    this.attempt = { runId, replId, offset: viewOffset, atMs: turn.nowMs, result: 'pending' };
    const { epoch, offset } = data.dataState.position;
    turn.act({ kind: 'setAside', label: `epoch-${epoch}-offset-${offset}`, reason: `setting data aside: ${why}` });
    return 'pending';
  }

  private isOfPresentData({ runId, offset }: Attempt): boolean {
    const { view } = this.self.redis;
    return runId === view?.runId && offset === view?.offset;
  }

  private whyKeep(record: ServingRecord, entry: RosterEntry): string | null {
    const { dataState, strayed } = this.self.data;
    const { epoch } = dataState.position;
    if (dataState.keys === 0) return null;
    if (strayed || epoch > record.epoch) return "it has writes from outside the group's history";
    // The winner makes voters only of members whose data is a beginning of its own.
    if (epoch >= record.lossyEpoch || entry.standing === 'voter') return null;
    return `the failover of epoch ${record.lossyEpoch} was lossy, and may have left some of it behind`;
  }
}

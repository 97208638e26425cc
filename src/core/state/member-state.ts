import type { MemberOptions } from '../io.ts';
import type { SavedState } from '../model/saved-state.ts';
import { timingOf, type Timing } from '../timing.ts';
import { DataTracker } from './data-tracker.ts';
import { Fitness } from './fitness.ts';
import { PeerReports } from './peer-reports.ts';
import { PortChecks } from './port-checks.ts';
import { PrimaryContact } from './primary-contact.ts';
import { Proxies } from './proxies.ts';
import { RecordCache } from './record-cache.ts';
import { RedisTracker } from './redis-tracker.ts';
import { Requests } from './requests.ts';
import { StandbySource } from './standby-source.ts';
import { StopRequest } from './stop-request.ts';

/**
 * What a member knows across epochs. Only `Member` holds all of it. Every rule declares the parts that it needs with
 * `Needs`, and changes a part only through that part's methods.
 */
export class MemberState {
  readonly recordCache: RecordCache;
  readonly redis = new RedisTracker();
  readonly data: DataTracker;
  readonly peers = new PeerReports();
  readonly contact: PrimaryContact;
  readonly source = new StandbySource();
  readonly proxies = new Proxies();
  readonly requests: Requests = new Requests(this);
  readonly portChecks: PortChecks = new PortChecks(this);
  readonly fitness: Fitness = new Fitness(this);
  readonly stop: StopRequest = new StopRequest(this);
  /** Replaced with each epoch, as T may change with it. */
  timing: Timing;

  constructor(
    /** Replaced by each reload. */
    public options: MemberOptions,
    saved: SavedState | null,
    readonly startedAtMs: number,
  ) {
    this.recordCache = new RecordCache(saved?.record ?? null);
    this.data = new DataTracker(saved?.data ?? null);
    this.contact = new PrimaryContact(startedAtMs);
    this.timing = timingOf(options.failureTimeoutMs);
  }
}

/** The named parts of the member's state, and no others. */
export type Needs<Part extends keyof MemberState> = Readonly<Pick<MemberState, Part>>;

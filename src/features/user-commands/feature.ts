/** Runs the user's own commands: hooks (docs/hooks.md) and jobs (docs/jobs.md). */
import type { Logger } from '../../base/log.ts';
import type { Settings } from '../../config/schema.ts';
import type { MemberStatus, MemberSummary, ReportedRole } from '../../core/model/status.ts';
import type { Feature, FeatureContext, StartFeature } from '../feature.ts';
import type { HookState } from './hooks/environment.ts';
import { Hooks } from './hooks/hooks.ts';
import { Jobs } from './jobs/jobs.ts';
import { countRun, expectRuns, publishRunCounts } from './process/run-counts.ts';

export const startUserCommands: StartFeature = (context) => new UserCommands(context);

/** For the `prestart` command. A failure of the hook is thrown as a `UserError`. */
export function runPreStartHook(settings: Settings, log: Logger): Promise<void> {
  return new Hooks({ settings, log }).preStart();
}

/**
 * Coprocesses run from the feature's start to the very end, since the store may be reachable only through one. The
 * other jobs and the health hook run only while the member takes steps.
 */
class UserCommands implements Feature {
  private settings: Settings;
  private readonly hooks: Hooks;
  private readonly jobs: Jobs;
  private phase: 'starting' | 'running' | 'closing' = 'starting';
  /** The Redis process for which postStart last ran. */
  private postStartRunId: string | null = null;

  constructor(private readonly context: FeatureContext) {
    const { settings, log } = context;
    this.settings = settings;
    this.hooks = new Hooks({ settings, log, onResult: (hook, { outcome }) => countRun(hook, outcome) });
    this.jobs = new Jobs({
      log,
      settings: () => this.settings,
      variables: () => this.hooks.variables(),
      role: () => roleForJobs(context.status()),
    });
    publishRunCounts();
    this.onSettings(settings);
    context.onSettings((reloaded) => this.onSettings(reloaded));
    context.closing.addEventListener('abort', () => this.onClosing());
  }

  beforeRedisStart(): Promise<void> {
    return this.hooks.preStart();
  }

  onRunning(): void {
    const { context } = this;
    const setUnfit = (unfit: string | null): void => context.observeFitness({ kind: 'fitness', unfit });
    this.phase = 'running';
    // To the hooks, an upgrade of the agent is no event: Redis has started already, and is as fit as it was.
    const { inherited } = context;
    const before = inherited && ownSummaryOf(inherited.status);
    if (inherited) this.hooks.inherit(hookStateOf(inherited.status), this.settings.failureTimeoutMs);
    if (inherited?.isAfterFailure) this.hooks.repeatChange();
    if (before?.redis === 'up') this.postStartRunId = before.runId;
    if (this.settings.hooks.health && before?.unfit !== null) setUnfit('the health hook has not passed yet');
    this.hooks.startHealth(setUnfit);
    this.updateJobs();
    // Added this late, the listener runs after the other features'. Starting a hook takes milliseconds, and clients
    // must hear of a failover first.
    context.onStatus((status) => this.onStatus(status));
  }

  async beforeStop(): Promise<void> {
    // The core hears of the stop only after the hook. Until then, a member that is not the primary must not become it.
    if (this.settings.hooks.preStop && this.context.status().role !== 'primary') {
      this.context.observeFitness({ kind: 'maintenance', on: true });
    }
    await this.hooks.preStop();
  }

  async afterStop(wasOrderly: boolean): Promise<void> {
    if (wasOrderly) await this.hooks.postStop();
    await this.jobs.stop();
  }

  busyWith(): string | null {
    return this.hooks.running && `the ${this.hooks.running} hook is running`;
  }

  private onStatus(status: MemberStatus): void {
    this.hooks.onChange(hookStateOf(status));
    const own = ownSummaryOf(status);
    if (own?.redis !== 'up' || own.runId === this.postStartRunId) return;
    this.postStartRunId = own.runId;
    this.hooks.postStart();
  }

  private onSettings(settings: Settings): void {
    this.settings = settings;
    for (const [hook, given] of Object.entries(settings.hooks)) if (given) expectRuns(hook);
    this.hooks.reconfigure(settings);
    if (this.phase !== 'closing') this.updateJobs();
  }

  private onClosing(): void {
    this.phase = 'closing';
    this.hooks.stop();
    this.updateJobs();
  }

  private updateJobs(): void {
    this.jobs.update(this.phase === 'running' ? this.settings : { coprocesses: this.settings.coprocesses });
  }
}

function hookStateOf({ role, writable, epoch, reason, primary }: MemberStatus): HookState {
  const endpoint = primary && { name: primary.name, host: primary.host, port: primary.redisPort };
  return { role, writable, epoch, reason, primary: endpoint };
}

function ownSummaryOf({ name, members }: MemberStatus): MemberSummary | undefined {
  return members.find((member) => member.name === name);
}

/**
 * Null for a primary that has lost its lease. It may have been replaced, and a primary's job would then run on two
 * members.
 */
function roleForJobs({ role, leaseMarginMs }: MemberStatus): ReportedRole | null {
  return leaseMarginMs === 0 ? null : role;
}

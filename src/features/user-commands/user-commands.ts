import type { Logger } from '../../base/log.ts';
import type { MemberStatus, Role } from '../../core/model/status.ts';
import { Hooks } from './hooks/hooks.ts';
import type { Jobs } from './jobs/jobs.ts';
import { countHookRun } from '../metrics/calls.ts';
import type { Settings } from '../../config/schema.ts';
import type { Loop } from '../../agent/loop.ts';

/** All that the agent runs for its user: hooks, and jobs if there are any. */
export class UserCommands {
  readonly hooks: Hooks;
  private jobs: Jobs | undefined;
  private phase: 'starting' | 'running' | 'closed' = 'starting';
  private greetedRunId: string | null = null;

  constructor(
    private settings: Settings,
    private readonly loop: Pick<Loop, 'observe' | 'status'>,
    private readonly log: Logger,
  ) {
    this.hooks = new Hooks({ settings, log, onResult: countHookRun });
  }

  /** Before anything else, since the store may be reached through one. */
  startCoprocesses(): Promise<void> {
    return this.followJobs();
  }

  /** Redis has been started, and the member is about to take its first step. */
  start(): void {
    const { observe } = this.loop;
    this.phase = 'running';
    if (this.settings.hooks.health) observe({ kind: 'fitness', unfit: 'the health hook has not passed yet' });
    this.hooks.startHealth((unfit) => observe({ kind: 'fitness', unfit }));
    void this.followJobs();
  }

  readonly onStatus = ({ name, role, writable, epoch, reason, primary: entry, members }: MemberStatus): void => {
    const primary = entry && { name: entry.name, host: entry.host, port: entry.redisPort };
    this.hooks.onChange({ role, writable, epoch, reason, primary });
    const own = members.find((member) => member.name === name);
    if (own?.redis !== 'up' || own.runId === this.greetedRunId) return;
    this.greetedRunId = own.runId;
    this.hooks.postStart();
  };

  reconfigure(settings: Settings): void {
    this.settings = settings;
    this.hooks.reconfigure(settings);
    void this.followJobs();
  }

  /** Ends all but the coprocesses, which the member's last steps may need. */
  windDown(): void {
    this.phase = 'closed';
    this.hooks.stop();
    this.jobs?.follow({ coprocesses: this.settings.coprocesses });
  }

  async stopCoprocesses(): Promise<void> {
    await this.jobs?.stop();
  }

  private async followJobs(): Promise<void> {
    const { tasks, coprocesses, watches, sensors } = this.settings;
    if (!this.jobs && !(tasks ?? coprocesses ?? watches ?? sensors)) return;
    const { Jobs } = await import('./jobs/jobs.ts');
    if (this.phase === 'closed') return;
    this.jobs ??= new Jobs({
      log: this.log,
      settings: () => this.settings,
      variables: () => this.hooks.variables(),
      role: () => roleForJobs(this.loop.status()),
    });
    this.jobs.follow(this.phase === 'running' ? this.settings : { coprocesses: this.settings.coprocesses });
  }
}

/** A primary without its lease may have been replaced, and a job for the primary would then run on two members. */
function roleForJobs({ role, leaseMarginMs }: MemberStatus): Role | null {
  return leaseMarginMs === 0 ? null : role;
}

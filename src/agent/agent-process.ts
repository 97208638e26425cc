import { lockDataDir, type DataDirLock } from '../adapters/data-dir/lock.ts';
import { readState } from '../adapters/data-dir/state.ts';
import type { RedisPlan } from '../adapters/redis-conf/plan.ts';
import { refuseUnreachable } from '../adapters/redis-conf/review/given-conf.ts';
import { UserError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { LocalResults } from '../client/local-commands.ts';
import { storeOf } from '../client/store.ts';
import type { MemberStatus } from '../core/model/status.ts';
import type { Inheritance } from '../features/feature.ts';
import { Agent, type AgentExit } from './agent.ts';
import { chooseAddress, chooseName } from './identity.ts';
import type { Predecessor } from './upgrade/predecessor.ts';
import { upgrade } from './upgrade/upgrade.ts';

export interface AgentProcessOptions {
  readonly plan: RedisPlan;
  /** Reads the settings and the Redis configuration again. */
  readonly replan: () => RedisPlan;
  readonly log: Logger;
  readonly predecessor: Predecessor | null;
}

/** SIGTERM asks for an orderly stop, and SIGQUIT for a detach. */
type EndSignal = 'SIGTERM' | 'SIGQUIT';

/**
 * Holds this process's agent, and the lock on its data directory. The agent is replaced only when an upgrade fails
 * after it has detached.
 */
export class AgentProcess {
  agent!: Agent;
  /** Null while the agent is detached for an upgrade. */
  private lock: DataDirLock | null = null;
  private inherited: Inheritance | null = null;
  private exit: (exit: AgentExit | { readonly kind: 'upgraded' }) => void = () => {};
  private readonly exited = new Promise<Parameters<typeof this.exit>[0]>((resolve) => (this.exit = resolve));
  private isUpgrading = false;
  /** Set once the agent has detached for an upgrade. A signal then goes to whichever agent has Redis afterwards. */
  private divertSignal: ((signal: EndSignal) => void) | null = null;

  private constructor(private readonly options: AgentProcessOptions) {}

  static async open(options: AgentProcessOptions): Promise<AgentProcess> {
    const opened = new AgentProcess(options);
    const status = await options.predecessor?.relieve(options.plan);
    await opened.create(options.plan, status ? { status, isAfterFailure: false } : null);
    return opened;
  }

  /** Starts the agent, and resolves when the process should exit. */
  async serve(): Promise<void> {
    const { log } = this.options;
    this.start().catch((error: unknown) => this.exit({ kind: 'failed', error }));
    const exit = await this.exited;
    if (exit.kind === 'upgraded') return log.info('The new agent has taken over.');
    await this.close(exit);
    if (exit.kind === 'failed') throw exit.error;
    if (exit.kind === 'stopped' && exit.failure) {
      log.error(`${exit.failure.cause} ${exit.failure.remedy}`);
      throw new UserError(exit.failure.cause, exit.failure.remedy);
    }
    log.info(exit.kind === 'detached' ? 'Detached. Redis runs on as it is.' : 'Stopped.');
  }

  reload(): void {
    this.agent.localCommands.reload();
  }

  end(signal: EndSignal): void {
    if (this.divertSignal) this.divertSignal(signal);
    else if (signal === 'SIGQUIT') this.exit({ kind: 'detached' });
    else void this.agent.stop();
  }

  private async create(plan: RedisPlan, inherited: Inheritance | null): Promise<void> {
    const { replan, log } = this.options;
    const { settings } = plan;
    const store = await storeOf(settings);
    const host = chooseAddress(settings, process.env);
    const lock = await lockDataDir(settings.dataDir, log);
    try {
      const saved = readState(settings.dataDir);
      const name = chooseName(settings, saved);
      if (!saved) refuseUnreachable({ ...plan, settings: { ...settings, advertise: host } });
      log.info(
        { advertise: host, mode: plan.program.length > 0 ? 'entrypoint' : 'sidecar' },
        `Starting ${name} of the group ${settings.group}, whose record is in ${store.description}.`,
      );
      const callbacks = { onExit: this.exit, upgrade: () => this.upgrade() };
      this.agent = new Agent({ plan, replan, name, host, saved, inherited, store, log, ...callbacks });
    } catch (error) {
      await lock.release();
      throw error;
    }
    this.lock = lock;
    this.inherited = inherited;
  }

  private async start(): Promise<void> {
    const { plan, predecessor } = this.options;
    await this.agent.start();
    const { inherited, lock } = this;
    // Without the lock, the agent has been closed meanwhile.
    if (inherited && lock) await predecessor?.dismiss(plan.settings, inherited.status, () => this.agent.status());
  }

  /** However a successor ends before it serves, Redis stays as it is for the predecessor. */
  private async close(exit: AgentExit): Promise<void> {
    const { lock } = this;
    this.lock = null;
    if (lock) await this.agent.close(this.options.predecessor?.isWaiting ? { kind: 'detached' } : exit);
    await lock?.release();
  }

  private async upgrade(): Promise<LocalResults['upgrade']> {
    const { plan, log, predecessor } = this.options;
    if (this.isUpgrading || predecessor?.isWaiting) {
      throw new UserError('An upgrade is under way.', 'Try again once that is over.');
    }
    this.isUpgrading = true;
    const { agent } = this;
    const heldSignals: EndSignal[] = [];
    try {
      const result = await upgrade({
        settings: agent.localCommands.settings,
        log,
        status: () => agent.status(),
        busyWith: () => agent.busyWith(),
        detach: () => {
          this.divertSignal = (signal) => heldSignals.push(signal);
          return this.close({ kind: 'detached' });
        },
        resume: (status) =>
          this.resume({ ...plan, settings: { ...plan.settings, ...agent.localCommands.settings } }, status),
      });
      this.divertSignal = (signal) => process.kill(result.pid, signal);
      // The exit waits one turn of the event loop, in which the user gets the result.
      setImmediate(this.exit, { kind: 'upgraded' });
      return result;
    } catch (error) {
      this.divertSignal = null;
      this.isUpgrading = false;
      throw error;
    } finally {
      for (const signal of heldSignals) this.end(signal);
    }
  }

  private async resume(plan: RedisPlan, status: MemberStatus): Promise<void> {
    try {
      await this.create(plan, { status, isAfterFailure: true });
      await this.agent.start();
    } catch (error) {
      this.exit({ kind: 'failed', error });
    }
  }
}

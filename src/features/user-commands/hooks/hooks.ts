import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../../base/errors.ts';
import type { Logger } from '../../../base/log.ts';
import type { HealthHook, Hook, HookSettings } from '../../../config/sections/hooks.ts';
import type { Settings } from '../../../config/schema.ts';
import { maskSecrets } from '../../../config/credentials/mask-secrets.ts';
import type { Environment } from '../../../config/setting.ts';
import { changeVariables, settingVariables, type HookState } from './environment.ts';
import { runCommand, type CommandResult } from '../process/run-command.ts';

export type HookName = keyof HookSettings;

export interface HooksOptions {
  readonly settings: Settings;
  readonly log: Logger;
  /** Called after every run of a hook. */
  readonly onResult?: (hook: HookName, result: CommandResult) => void;
}

function isSameState(a: HookState | null, b: HookState): boolean {
  const keyOf = ({ role, writable, epoch, primary }: HookState): string =>
    JSON.stringify([role, writable, epoch, primary?.name, primary?.host, primary?.port]);
  return a !== null && keyOf(a) === keyOf(b);
}

/** Runs the user's lifecycle hooks. The method for a hook that is not set does nothing. */
export class Hooks {
  private settings: Settings;
  private health: { readonly checks: AbortController; readonly onResult: (unfit: string | null) => void } | undefined;
  /** Set while postStart runs. */
  private postStartRun: AbortController | undefined;
  private readonly stopping = new AbortController();
  private latest: HookState | null = null;
  /** The state of the last onChange run. `previousRole` is the role of the run before it. */
  private delivered: HookState | null = null;
  private previousRole = '';
  private mustRepeat = false;
  private delivering: Promise<void> | null = null;
  /** Set while a new agent has yet to learn its state after an upgrade. `state` is what it believes meanwhile. */
  private catchingUp: { state: HookState | null; readonly timer: NodeJS.Timeout } | null = null;

  constructor(private readonly options: HooksOptions) {
    this.settings = options.settings;
  }

  private get hooks(): HookSettings {
    return this.settings.hooks;
  }

  /**
   * A running hook is left to finish, but a changed health hook starts afresh. The member's fitness stays until its
   * result.
   */
  reconfigure(settings: Settings): void {
    const isSameHealth = isDeepStrictEqual(this.hooks.health, settings.hooks.health);
    this.settings = settings;
    if (isSameHealth || !this.health || this.stopping.signal.aborted) return;
    if (!this.hooks.health) this.health.onResult(null);
    this.startHealth(this.health.onResult);
  }

  /** The environment of a command that starts now. */
  variables(): Environment {
    return { ...process.env, ...settingVariables(this.settings), ...changeVariables(this.latest, this.previousRole) };
  }

  async preStart(): Promise<void> {
    if (!this.hooks.preStart) return;
    const result = await this.run('preStart', this.hooks.preStart, { signal: this.stopping.signal });
    if (result.outcome === 'ok' || result.outcome === 'aborted') return;
    throw new UserError(
      `The preStart hook ${result.summary}, so Redis was not started.`,
      result.outcome === 'timeout' ? 'Give it a longer timeout, or mend it.' : 'Mend it; its output is in the log.',
    );
  }

  /** `onResult` gets null at the first success and at each recovery, and the reason when the member becomes unfit. */
  startHealth(onResult: (unfit: string | null) => void): void {
    this.health?.checks.abort();
    this.health = { checks: new AbortController(), onResult };
    if (this.hooks.health) void this.watchHealth(this.hooks.health, this.health.checks.signal, onResult);
  }

  /** Returns at once. A run for an earlier Redis process is ended. */
  postStart(): void {
    if (this.stopping.signal.aborted) return;
    this.postStartRun?.abort();
    const run = (this.postStartRun = new AbortController());
    void this.runAndWarn('postStart', run.signal).then(() => {
      if (this.postStartRun === run) this.postStartRun = undefined;
    });
  }

  /**
   * Goes on from the state that onChange got from the agent before an upgrade. A new agent takes itself for parked at
   * first, and a hook that heard so would drop a virtual IP. So changes count only once it is back in that state, or
   * knows a later epoch, or has had `timeoutMs` for that.
   */
  inherit(state: HookState, timeoutMs: number): void {
    this.latest = this.delivered = state;
    this.catchingUp = { state: null, timer: setTimeout(() => this.endCatchingUp(), timeoutMs).unref() };
  }

  /**
   * Has onChange run for the next state that counts, even if that is no change. A new agent that has failed may have
   * told the hook of another state, and so have taken a virtual IP away.
   */
  repeatChange(): void {
    this.mustRepeat = true;
  }

  /** The hook that an exit would cut short, or null. */
  get running(): HookName | null {
    return this.delivering ? 'onChange' : this.postStartRun ? 'postStart' : null;
  }

  /** Returns at once. Runs never overlap: of the states that come during a run, only the last gets a run of its own. */
  onChange(state: HookState): void {
    if (this.catchingUp) {
      this.catchingUp.state = state;
      if (isSameState(this.latest, state) || state.epoch > (this.latest?.epoch ?? 0)) this.endCatchingUp();
      return;
    }
    if (isSameState(this.latest, state) && !this.mustRepeat) return;
    this.mustRepeat = false;
    this.latest = state;
    this.delivering ??= this.deliver();
  }

  async preStop(): Promise<void> {
    this.endCatchingUp();
    this.stop();
    await this.runAndWarn('preStop');
  }

  /** Runs the hook once onChange has finished with the last state. */
  async postStop(): Promise<void> {
    this.stop();
    await this.delivering;
    await this.runAndWarn('postStop');
  }

  /** Ends the health checks, and a preStart or postStart that is still running. */
  stop(): void {
    clearTimeout(this.catchingUp?.timer);
    for (const controller of [this.stopping, this.health?.checks, this.postStartRun]) controller?.abort();
  }

  private endCatchingUp(): void {
    const { state, timer } = this.catchingUp ?? {};
    clearTimeout(timer);
    this.catchingUp = null;
    if (state) this.onChange(state);
  }

  private async deliver(): Promise<void> {
    do {
      this.previousRole = this.delivered?.role ?? '';
      this.delivered = this.latest;
      await this.runAndWarn('onChange');
    } while (this.latest !== this.delivered);
    this.delivering = null;
  }

  private async watchHealth(
    hook: HealthHook,
    signal: AbortSignal,
    onResult: (unfit: string | null) => void,
  ): Promise<void> {
    let failures = 0;
    let hasPassed = false;
    while (!signal.aborted) {
      const output: string[] = [];
      const result = await this.run('health', hook, { signal, onLine: (line) => output.push(line) });
      if (signal.aborted) return;
      if (result.outcome === 'ok') {
        if (!hasPassed || failures >= hook.failures) onResult(null);
        hasPassed = true;
        failures = 0;
      } else if (++failures <= hook.failures) {
        // Failures are logged only until the member is unfit, or a lasting failure would fill the log.
        for (const line of output) this.options.log.info({ hook: 'health' }, line);
        this.options.log.warn({ hook: 'health' }, `The health hook ${result.summary} (${failures}/${hook.failures}).`);
        if (failures === hook.failures) onResult(`the health hook ${result.summary}`);
      }
      await sleep(hook.intervalMs, undefined, { signal }).catch(() => undefined);
    }
  }

  private async runAndWarn(name: HookName, signal?: AbortSignal): Promise<void> {
    const hook = this.hooks[name];
    if (!hook) return;
    const result = await this.run(name, hook, { signal });
    if (result.outcome !== 'ok' && result.outcome !== 'aborted')
      this.options.log.warn({ hook: name }, `The ${name} hook ${result.summary}.`);
  }

  private async run(
    name: HookName,
    hook: Hook,
    { signal, onLine }: { signal?: AbortSignal; onLine?: (line: string) => void },
  ): Promise<CommandResult> {
    const { log, onResult } = this.options;
    const show = onLine ?? ((line: string) => log.info({ hook: name }, line));
    const result = await runCommand(hook.command, {
      env: this.variables(),
      timeoutMs: hook.timeoutMs,
      signal,
      onLine: (line) => show(maskSecrets(line, this.settings)),
    });
    onResult?.(name, result);
    return result;
  }
}

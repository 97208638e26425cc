import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Observation } from '../core/io.ts';
import type { Feature, FeatureContext } from '../features/feature.ts';
import { FEATURES } from './features.ts';

const STOP_TIMEOUT_MS = 3000;

/** Takes all features through each stage of `Feature`: one after another in the list's order, except for `stop`. */
export class RunningFeatures {
  private readonly features: Feature[] = [];

  constructor(private readonly log: Logger) {}

  /** Each feature gets a context of its own, since a reload may change the settings while an earlier one starts. */
  async start(newContext: () => FeatureContext): Promise<void> {
    for (const start of FEATURES) {
      const context = newContext();
      if (context.closing.aborted) return;
      this.features.push(await start(context));
    }
  }

  async beforeRedisStart(): Promise<void> {
    for (const feature of this.features) await feature.beforeRedisStart?.();
  }

  async beforeFirstStep(): Promise<void> {
    for (const feature of this.features) await feature.beforeFirstStep?.();
  }

  onRunning(): void {
    for (const feature of this.features) feature.onRunning?.();
  }

  async beforeStop(): Promise<void> {
    for (const feature of this.features) await feature.beforeStop?.();
  }

  async stop(): Promise<void> {
    const stops = this.features.map(async (feature) => {
      try {
        await feature.stop?.();
      } catch (error) {
        this.log.warn(`A feature failed to stop: ${describeError(error)}`);
      }
    });
    await Promise.race([Promise.all(stops), new Promise((resolve) => setTimeout(resolve, STOP_TIMEOUT_MS))]);
  }

  async afterStop(wasOrderly: boolean): Promise<void> {
    for (const feature of this.features) await feature.afterStop?.(wasOrderly);
  }

  /** Carries out the core's `load`, and gives the outcome for the core to observe. */
  load(backup: string | null): Promise<Observation> {
    const loading =
      this.features.find((feature) => feature.load)?.load?.(backup) ??
      Promise.reject(new Error('This member has no backup URL.'));
    return loading.then(
      (outcome) => ({ kind: 'loaded', outcome }),
      (error: unknown) => ({ kind: 'loadFailed', reason: describeError(error) }),
    );
  }

  /** Carries out the core's `findBackup`, and gives the outcome for the core to observe. */
  findBackup(): Promise<Observation> {
    const finding = this.features.find((feature) => feature.findBackup)?.findBackup?.() ?? Promise.resolve(null);
    return finding.then(
      (newest) => ({ kind: 'backupFound', newest }),
      (error: unknown) => ({ kind: 'findBackupFailed', reason: describeError(error) }),
    );
  }

  busyWith(): string | null {
    return this.features.map((feature) => feature.busyWith?.()).find(Boolean) ?? null;
  }

  isUserLogin(name: string, password: string): boolean {
    return this.features.some((feature) => feature.isUserLogin?.(name, password));
  }

  statusFields(): object {
    return this.features.reduce((fields, feature) => ({ ...fields, ...feature.statusFields?.() }), {});
  }
}

import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Observation } from '../core/io.ts';
import type { Feature, FeatureContext, StartFeature } from '../features/feature.ts';
import { startBackup } from '../features/backup/service.ts';
import { startDiscovery } from '../features/discovery/service.ts';
import { startMetrics } from '../features/metrics/service.ts';
import { startSentinel } from '../features/sentinel/service.ts';
import { startStandby } from '../features/standby/service.ts';

/** Every add-on. Import a heavy one dynamically, and only where the settings call for it. */
const SERVICES: readonly StartFeature[] = [startMetrics, startSentinel, startDiscovery, startBackup, startStandby];

const STOP_TIMEOUT_MS = 3000;

/** The add-ons that are running. */
export class Features {
  private readonly running: Feature[] = [];

  constructor(
    private readonly observe: (observation: Observation) => void,
    private readonly log: Logger,
  ) {}

  async start(context: FeatureContext): Promise<void> {
    for (const start of SERVICES) this.running.push(await start(context));
  }

  async beforeFirstStep(): Promise<void> {
    for (const service of this.running) await service.beforeFirstStep?.();
  }

  load(backup: string | null): void {
    const loading =
      this.running.find((service) => service.load)?.load?.(backup) ??
      Promise.reject(new Error('This member has no backup URL.'));
    loading.then(
      (outcome) => this.observe({ kind: 'loaded', outcome }),
      (error: unknown) => this.observe({ kind: 'loadFailed', reason: describeError(error) }),
    );
  }

  async stop(): Promise<void> {
    const stops = this.running.map(async (service) => {
      try {
        await service.stop();
      } catch (error) {
        this.log.warn(`A service failed to stop: ${describeError(error)}`);
      }
    });
    await Promise.race([Promise.all(stops), new Promise((resolve) => setTimeout(resolve, STOP_TIMEOUT_MS))]);
  }
}

import { keepCopy } from '../../adapters/data-dir/set-aside.ts';
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import type { RedisConnection } from '../../adapters/redis/connection.ts';
import { saveSnapshot } from '../../adapters/redis/save.ts';
import { noteCleanStop } from '../../adapters/supervisor/clean-stop.ts';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import type { CleanStop, Observation } from '../../core/io.ts';

export interface SnapshotsOptions {
  readonly plan: RedisPlan;
  readonly log: Logger;
  readonly observe: (observation: Observation) => void;
}

/** Saves the snapshots that the core asks for, and tells the core how each went. */
export class Snapshots {
  /** When the successful save before a stop began, by the wall clock. */
  private savedAtMs: number | null = null;

  constructor(
    private readonly options: SnapshotsOptions,
    private readonly connection: RedisConnection,
  ) {}

  saveBeforeStop(): void {
    const { log, observe } = this.options;
    const startedAtMs = Date.now();
    void failureOf(saveSnapshot(this.connection)).then((failure) => {
      if (failure === null) this.savedAtMs = startedAtMs;
      else log.error(`Cannot save the data before stopping: ${failure}.`);
      observe({ kind: 'saved', failure });
    });
  }

  /** Keeps a copy of data that is about to be overwritten (P4). */
  setAside(label: string): void {
    const { plan, log, observe } = this.options;
    const copying = saveSnapshot(this.connection).then(async (file) => {
      log.warn(`Kept a copy of this member's data in ${await keepCopy(plan.settings.dataDir, file, label)}.`);
    });
    void failureOf(copying).then((failure) => observe({ kind: 'setAside', failure }));
  }

  /** Notes which data files a clean stop has left, so that the next start can tell whether they were replaced. */
  async noteFiles(clean: CleanStop): Promise<void> {
    const { plan, log } = this.options;
    await noteCleanStop(plan, clean, this.savedAtMs).catch((error: unknown) => {
      log.warn(`Cannot note which files this stop has left: ${describeError(error)}.`);
    });
  }
}

function failureOf(work: Promise<unknown>): Promise<string | null> {
  return work.then(() => null, describeError);
}

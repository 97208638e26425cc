import { rm, writeFile } from 'node:fs/promises';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';

/**
 * The file by which a sidecar asks for a hung Redis to be restarted. The liveness probe of Redis's container fails while
 * this file is newer than the container. So a request that a dead agent has left behind does no harm to the next Redis,
 * and with no agent the probe passes.
 */
export class RestartRequest {
  /** An earlier agent may have left one. */
  private mayExist = true;
  private lastChange: Promise<void> = Promise.resolve();

  constructor(
    private readonly file: string,
    private readonly log: Logger,
  ) {}

  place(): void {
    this.mayExist = true;
    this.change('ask for a restart of Redis', () => writeFile(this.file, ''));
  }

  withdraw(): void {
    if (!this.mayExist) return;
    this.mayExist = false;
    this.change('withdraw the request to restart Redis', () => rm(this.file, { force: true }));
  }

  private change(purpose: string, work: () => Promise<void>): void {
    this.lastChange = this.lastChange.then(work).catch((error: unknown) => {
      this.log.error(
        `Cannot ${purpose}: ${describeError(error)}. Give restartFile a folder that this user may write to.`,
      );
    });
  }
}

import { describeError, UserError } from '../base/errors.ts';
import type { Settings } from '../config/schema.ts';
import { showSettings } from '../config/show.ts';
import { serveLocalCommands, type LocalCommand, type LocalResults } from '../client/local-commands.ts';
import type { Loop } from './loop.ts';
import { Maintenance } from './maintenance.ts';
import { Reloader, type ReloadOptions } from './reload.ts';

export interface ControlsOptions extends ReloadOptions {
  readonly loop: Pick<Loop, 'observe' | 'status'>;
  readonly inForce: () => Settings;
}

/** What an operator on this member's host may tell its agent. */
export class Controls {
  readonly maintenance: Maintenance;
  private readonly reloader: Reloader;
  private closeSocket: (() => Promise<void>) | undefined;
  private isClosed = false;

  constructor(private readonly options: ControlsOptions) {
    this.maintenance = new Maintenance(options.plan.settings.dataDir, options.loop, options.log);
    this.reloader = new Reloader(options);
  }

  /** A file system without sockets must not keep a member down. */
  async open(): Promise<void> {
    const { plan, log } = this.options;
    try {
      this.closeSocket = await serveLocalCommands(plan.settings.dataDir, (order) => this.obey(order));
    } catch (error) {
      log.warn(`Cannot open the socket for reload and maintenance (${describeError(error)}). SIGHUP still reloads.`);
    }
  }

  /** For SIGHUP, whose sender learns the outcome from the log. */
  reload(): void {
    try {
      if (!this.isClosed) this.reloader.reload();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.closeSocket?.();
  }

  private async obey(order: LocalCommand): Promise<LocalResults[LocalCommand['kind']]> {
    if (this.isClosed) throw new UserError('The agent is stopping.', 'Try again once it has started.');
    switch (order.kind) {
      case 'reload':
        return this.reloader.reload();
      case 'settings':
        return showSettings(this.options.inForce());
      case 'maintenance':
        return this.maintenance.turn(order.on, order.timeoutMs);
    }
  }
}

import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { MemberStatus } from '../core/model/status.ts';
import { writeIfChanged } from '../adapters/data-dir/atomic.ts';
import { agentPath, unwritable } from '../adapters/data-dir/paths.ts';
import { formatDuration } from '../config/kinds.ts';
import type { LocalResults } from '../client/local-commands.ts';
import type { Loop } from './loop.ts';

const POLL_MS = 20;
const NOTE = 'This member is in maintenance while this file exists. To end that: redis-autopilot maintenance off\n';

/** A member in maintenance is out of discovery, and cannot become primary. A file keeps that state across restarts. */
export class Maintenance {
  isOn: boolean;
  private isChanging = false;
  private readonly file: string;

  constructor(
    private readonly dataDir: string,
    private readonly loop: Pick<Loop, 'observe' | 'status'>,
    private readonly log: Logger,
  ) {
    this.file = agentPath(dataDir, 'maintenance');
    this.isOn = existsSync(this.file);
    if (!this.isOn) return;
    log.warn('This member is still in maintenance. To end that: redis-autopilot maintenance off');
    loop.observe({ kind: 'maintenance', on: true });
  }

  /** A primary that cannot hand over does not go into maintenance, since its clients would then find no primary. */
  async turn(on: boolean, timeoutMs: number): Promise<LocalResults['maintenance']> {
    if (this.isChanging)
      throw new UserError('This member is on its way into maintenance.', 'Try again once that is done.');
    const before = this.loop.status();
    const changed = on !== this.isOn;
    const mustHandOver = on && before.record?.primary?.name === before.name;
    if (mustHandOver && changed) requireSuccessor(before);
    this.isChanging = true;
    try {
      await this.set(on);
      const primary = mustHandOver ? await this.awaitSuccessor(timeoutMs) : null;
      if (!mustHandOver || primary !== null) return { name: before.name, changed, primary };
      const { role, reason } = this.loop.status();
      if (changed && role === 'primary') await this.set(false);
      throw new UserError(
        `No other member took over within ${formatDuration(timeoutMs)} (${reason}). ` +
          `${before.name} is ${this.isOn ? 'in' : 'not in'} maintenance.`,
        'See `redis-autopilot status`.',
      );
    } finally {
      this.isChanging = false;
    }
  }

  private async set(on: boolean): Promise<void> {
    await (on ? writeIfChanged(this.file, NOTE, 0o640) : rm(this.file, { force: true })).catch((error: unknown) => {
      throw unwritable(this.dataDir, error);
    });
    if (on !== this.isOn) this.log.info(on ? 'Going into maintenance.' : 'Maintenance is over.');
    this.isOn = on;
    this.loop.observe({ kind: 'maintenance', on });
  }

  private async awaitSuccessor(timeoutMs: number): Promise<string | null> {
    for (const deadlineMs = performance.now() + timeoutMs; performance.now() < deadlineMs; await sleep(POLL_MS)) {
      const { name, primary } = this.loop.status();
      if (primary && primary.name !== name) return primary.name;
    }
    return null;
  }
}

function requireSuccessor({ name, members }: MemberStatus): void {
  const others = members.filter((member) => member.name !== name);
  if (others.some(({ standing, priority, stopping }) => standing !== 'none' && priority !== 0 && !stopping)) return;
  throw new UserError(
    `${name} is the primary, and no other member could take over.`,
    'Start a replica that has a priority above 0 and is not in maintenance, and try again.',
  );
}

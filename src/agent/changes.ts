import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Decision } from '../core/io.ts';
import type { MemberStatus } from '../core/model/status.ts';
import type { Settings } from '../config/schema.ts';

/** Tells listeners what the member decided, and when its status has changed in a way that matters. */
export class Changes {
  private readonly statusListeners: ((status: MemberStatus) => void)[] = [];
  private readonly decisionListeners: ((decision: Decision) => void)[] = [];
  private readonly settingsListeners: ((settings: Settings) => void)[] = [];
  private gist = '';

  constructor(private readonly log: Logger) {}

  onStatus(listener: (status: MemberStatus) => void): void {
    this.statusListeners.push(listener);
  }

  onDecision(listener: (decision: Decision) => void): void {
    this.decisionListeners.push(listener);
  }

  onSettings(listener: (settings: Settings) => void): void {
    this.settingsListeners.push(listener);
  }

  publishSettings(settings: Settings): void {
    this.tell(this.settingsListeners, settings);
  }

  publish(decisions: readonly Decision[], status: MemberStatus): void {
    for (const decision of decisions) this.tell(this.decisionListeners, decision);
    const gist = gistOf(status);
    if (gist === this.gist) return;
    this.gist = gist;
    this.tell(this.statusListeners, status);
  }

  private tell<T>(listeners: readonly ((value: T) => void)[], value: T): void {
    for (const listener of listeners) {
      try {
        listener(value);
      } catch (error) {
        this.log.error(`A listener failed: ${describeError(error)}`);
      }
    }
  }
}

function gistOf({ role, writable, readable, ready, primary, epoch, record, troubles, members }: MemberStatus): string {
  return JSON.stringify([
    [role, writable, readable, ready, primary, epoch, record?.groupId, record?.revision],
    troubles.map(({ code }) => code),
    members.map((m) => [
      m.name,
      m.standing,
      m.linked,
      m.readable,
      m.reachable,
      m.redis,
      m.runId,
      m.stopping,
      m.unfit === null,
    ]),
  ]);
}

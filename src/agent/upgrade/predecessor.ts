/** The new agent's side of an upgrade, which messages.ts describes. */
import { setTimeout as sleep } from 'node:timers/promises';
import packageJson from '../../../package.json' with { type: 'json' };
import { readState } from '../../adapters/data-dir/state.ts';
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import { findOrphan } from '../../adapters/supervisor/orphan.ts';
import { checkProgram } from '../../adapters/supervisor/preflight.ts';
import { asUserError, UserError } from '../../base/errors.ts';
import { withStore } from '../../client/store.ts';
import { formatDuration } from '../../config/kinds.ts';
import type { Settings } from '../../config/schema.ts';
import { isInherited } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { chooseName } from '../identity.ts';
import {
  identityOf,
  SUCCESSOR_VARIABLE,
  takeOverTimeoutMs,
  unblockStdout,
  receiverOf,
  type UpgradeMessage,
} from './messages.ts';

const POLL_MS = 10;

/** The agent that has started this one, to be replaced by it. */
export class Predecessor {
  /** Until this agent serves, the predecessor stands ready to go on. */
  isWaiting = true;
  private readonly receive = receiverOf(process);

  /** Null unless an upgrade has started this process. */
  static find(): Predecessor | null {
    if (!process.env[SUCCESSOR_VARIABLE]) return null;
    delete process.env[SUCCESSOR_VARIABLE];
    return new Predecessor();
  }

  /** Checks what can be checked beside a running agent, and waits for that to leave. Gives its last status. */
  async relieve(plan: RedisPlan): Promise<MemberStatus> {
    const { settings } = plan;
    chooseName(settings, readState(settings.dataDir));
    if (plan.program.length > 0) {
      checkProgram(plan);
      // This throws if the running Redis cannot be reached with these settings.
      findOrphan(plan);
    }
    const { record } = await withStore(settings, (store) => store.read());
    const identity = identityOf(settings, record?.groupId ?? null);
    send({ kind: 'checked', version: packageJson.version, identity });
    const answer = await this.receive();
    if (answer?.kind === 'go') return answer.status;
    throw new UserError('The agent that started this one has exited.', 'Start the agent again.');
  }

  /** Lets the predecessor exit, once this agent is as ready as that was. */
  async dismiss(settings: Settings, before: MemberStatus, status: () => MemberStatus): Promise<void> {
    const timeoutMs = takeOverTimeoutMs(settings);
    const deadlineMs = performance.now() + timeoutMs;
    for (let lack = lackOf(status(), before); lack !== null; lack = lackOf(status(), before)) {
      if (performance.now() > deadlineMs) {
        const cause = `The new agent was not ready within ${formatDuration(timeoutMs)} (${lack}).`;
        throw new UserError(cause, "See the agent's log.");
      }
      await sleep(POLL_MS);
    }
    this.isWaiting = false;
    send({ kind: 'serving' });
    void this.receive().then(unblockStdout);
  }

  /** Passes on why this agent exits, for the user who has asked for the upgrade. */
  reportFailure(error: unknown): void {
    if (!this.isWaiting) return;
    const { message, remedy } = asUserError(error, "See the agent's log.");
    send({ kind: 'failed', message, remedy });
  }
}

/**
 * What a new agent has yet to show, or null. `ready` is not enough: the agent of a serving primary is ready from its
 * start, on a grace, before it has heard from anyone.
 */
export function lackOf(now: MemberStatus, before: MemberStatus): string | null {
  const hearsOthers = ({ name, members }: MemberStatus): boolean =>
    members.some((member) => member.name !== name && member.reachable);
  if (hearsOthers(before) && !hearsOthers(now)) return 'it hears from no other member';
  if (!before.ready) return null;
  if (!now.ready) return now.reason;
  const hasNotWritten = now.role === 'primary' && now.record !== null && isInherited(now.record, now.incarnation);
  return hasNotWritten ? 'it has not written to the store' : null;
}

/** A failure is ignored, since it means that the predecessor has exited. */
function send(message: UpgradeMessage): void {
  process.send?.(message, undefined, {}, () => {});
}

/** Carries out `upgrade`: replaces this agent with a new process, while Redis runs on. messages.ts has the steps. */
import { setTimeout as sleep } from 'node:timers/promises';
import packageJson from '../../../package.json' with { type: 'json' };
import { keepOutputOpen } from '../../adapters/supervisor/output.ts';
import { asUserError, describeError, UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import type { LocalResults } from '../../client/local-commands.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { identityOf } from './messages.ts';
import { checkMayExit, writePidFile } from './service-manager.ts';
import { Successor } from './successor.ts';

const IDLE_TIMEOUT_MS = 10_000;
const POLL_MS = 20;

/** What an upgrade needs of the running agent. */
export interface UpgradeTarget {
  readonly settings: Settings;
  readonly log: Logger;
  status(): MemberStatus;
  /** What the agent is doing that it must not leave half done, or null. */
  busyWith(): string | null;
  /** Leaves Redis as it is. Resolves when the agent's ports and the data directory are free. */
  detach(): Promise<void>;
  /** Starts the agent again in this process, with the settings that it had. */
  resume(status: MemberStatus): Promise<void>;
}

/** After a success, the caller must exit. After a failure, this process is still the agent. */
export async function upgrade(agent: UpgradeTarget): Promise<LocalResults['upgrade']> {
  const { settings, log } = agent;
  let successor: Successor | undefined;
  try {
    checkMayExit();
    writePidFile(process.pid);
    successor = new Successor();
    const version = await successor.check(identityOf(settings, agent.status().record?.groupId ?? null));
    const deadlineMs = performance.now() + IDLE_TIMEOUT_MS;
    for (let work = agent.busyWith(); work !== null; work = agent.busyWith()) {
      if (performance.now() > deadlineMs) throw new UserError(`It is busy: ${work}.`, 'Try again once that is over.');
      await sleep(POLL_MS);
    }
    if (keyringOf(settings).isInGrace) {
      throw new UserError(
        'A replaced password or secret is within its rotationGrace, which a new agent would cut short.',
        'Try again once that is over.',
      );
    }
    log.info(`Passing Redis on to a new agent (process ${successor.pid}, version ${version}).`);
    await passOn(agent, successor);
    return { from: packageJson.version, to: version, pid: successor.pid };
  } catch (error) {
    await successor?.end();
    const { message, remedy } = asUserError(error);
    const refusal = new UserError(`Not upgraded, so the old agent runs on. ${message}`, remedy);
    log.error(describeError(refusal));
    throw refusal;
  }
}

async function passOn(agent: UpgradeTarget, successor: Successor): Promise<void> {
  const status = agent.status();
  const closeOutput = keepOutputOpen(agent.settings.dataDir);
  try {
    await agent.detach();
    await successor.takeOver(agent.settings, status);
    writePidFile(successor.pid);
  } catch (error) {
    await successor.end();
    await agent.resume(status);
    throw error;
  } finally {
    closeOutput();
  }
}

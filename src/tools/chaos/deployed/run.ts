/** Runs chaos on a group that is deployed on Kubernetes. */
import { hostname } from 'node:os';
import { UserError } from '../../../base/errors.ts';
import { loadSettings } from '../../../config/load.ts';
import type { Settings } from '../../../config/schema.ts';
import { storeKindOf } from '../../../config/store-kind.ts';
import { POD_FAULT_KINDS, type ChaosFlags, type FaultKind } from '../options.ts';
import { interruption, runRounds, setupOf } from '../rounds.ts';
import { obtainConsent } from './consent.ts';
import { DeployedGroup } from './deployed-group.ts';
import { GroupApi, type GroupObjects } from './group-api.ts';
import { ChaosKeys } from './keys.ts';
import { findLogin } from './login.ts';
import { DeployedMember } from './member.ts';
import { agentContainerOf, type StoredPod } from './objects.ts';
import { checkSuitable, notAtRestReasonOf } from './preconditions.ts';

/** A round waits for the group up to five times. */
const WAITS_PER_ROUND = 5;
const EXPIRY_MARGIN_MS = 5 * 60_000;

export async function runOnDeployed(flags: ChaosFlags): Promise<void> {
  const faults = faultsOf(flags);
  const settings = settingsFor(flags);
  const api = await GroupApi.open(process.env, settings.group, settings.namespace);
  const members: DeployedMember[] = [];
  try {
    const { record, pods } = checked(api.group, await api.readObjects());
    const { config, namespace, group } = api;
    const deployed = {
      server: config.url.origin,
      context: config.contextName ?? null,
      namespace,
      group,
      intervalMs: flags.interval,
    };
    const keys = new ChaosKeys(flags.interval + WAITS_PER_ROUND * flags.healTimeout + EXPIRY_MARGIN_MS);
    const names = pods.map(({ metadata }) => metadata.name);
    await obtainConsent({ ...deployed, pods: names, kills: faults.includes('kill'), keys: `${keys.prefix}*` }, flags);

    for (const pod of pods) {
      const entry = record.members.find(({ name }) => name === pod.metadata.name);
      if (entry) members.push(await DeployedMember.open(api, entry, await findLogin(api, pod, settings, flags.user)));
    }
    await Promise.all(members.map((member) => member.checkLogin()));

    const signal = interruption();
    const underTest = new DeployedGroup(api, members, keys, {
      seed: flags.seed,
      faults,
      timeoutMs: flags.healTimeout,
      signal,
    });
    const mode = pods.every(hasSidecar) ? 'sidecar' : 'entrypoint';
    try {
      const rest = await underTest.requireAtRest();
      await runRounds(
        underTest,
        rest,
        await setupOf(rest, flags, { store: 'kubernetes', mode, faults, deployed }),
        flags,
        signal,
      );
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await keys.remove(members);
    }
  } finally {
    for (const member of members) member.close();
  }
}

/** In entrypoint mode, the agent's arguments end with `--` and Redis's command. */
function hasSidecar(pod: StoredPod): boolean {
  const agent = agentContainerOf(pod);
  return agent !== undefined && !agent.args?.includes('--');
}

function faultsOf({ faults }: ChaosFlags): readonly FaultKind[] {
  if (!faults?.length) return ['restart'];
  const possible: readonly FaultKind[] = POD_FAULT_KINDS;
  const impossible = faults.find((kind) => !possible.includes(kind));
  if (!impossible) return possible.filter((kind) => faults.includes(kind));
  throw new UserError(
    `The fault ${impossible} cannot be done to a deployed group.`,
    `With --group, give --faults only ${possible.join(' or ')}.`,
  );
}

function settingsFor({ group, namespace, redisPasswordFile, tlsDir, store }: ChaosFlags): Settings {
  const given = { group, namespace, redisPasswordFile, tlsDir, store: store === 'kubernetes' ? store : undefined };
  const settings = loadSettings(given, process.env);
  if (settings.store === undefined || storeKindOf(settings.store) === 'kubernetes') return settings;
  throw new UserError(
    `${settings.sources.store?.where} names a store other than Kubernetes, and only pods can be deleted.`,
    'If you do mean a group on Kubernetes, add --store kubernetes.',
  );
}

function checked(group: string, objects: GroupObjects): GroupObjects {
  checkSuitable(group, objects);
  if (process.env.KUBERNETES_SERVICE_HOST && objects.pods.some(({ metadata }) => metadata.name === hostname())) {
    throw new UserError(`This is the pod ${hostname()}, which the monkey would delete.`, 'Run it outside the group.');
  }
  const reason = notAtRestReasonOf(objects);
  if (reason === null) return objects;
  throw new UserError(`The group ${group} is not at rest, so nothing was done. ${reason}`, 'Try again once it is.');
}

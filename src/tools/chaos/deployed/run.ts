/** The monkey on a group that is deployed on Kubernetes. */
import { hostname } from 'node:os';
import { UserError } from '../../../base/errors.ts';
import { loadSettings } from '../../../config/load.ts';
import type { Settings } from '../../../config/schema.ts';
import { findAccess } from '../../../adapters/kubernetes/access.ts';
import { storeKindOf } from '../../../config/store-kind.ts';
import { POD_FAULT_KINDS, type ChaosFlags, type FaultKind } from '../options.ts';
import { interruption, playRounds, setupOf } from '../rounds.ts';
import { DeployedArena } from './arena.ts';
import { Cluster, type Survey } from './cluster.ts';
import { obtainConsent } from './consent.ts';
import { checkSuitable, unrestOf } from './fitness.ts';
import { Keys } from './keys.ts';
import { findLogin } from './login.ts';
import { PodMember } from './member.ts';
import { agentOf } from './objects.ts';

/** A round waits for the group up to five times. */
const WAITS_PER_ROUND = 5;
const EXPIRY_MARGIN_MS = 5 * 60_000;

export async function runOnDeployed(flags: ChaosFlags): Promise<void> {
  const faults = faultsOf(flags);
  const settings = settingsFor(flags);
  const cluster = new Cluster(await findAccess(process.env), settings.group, settings.namespace);
  const members: PodMember[] = [];
  try {
    const { record, pods } = checked(cluster.group, await cluster.survey());
    const { access, namespace, group } = cluster;
    const deployed = {
      server: access.url.origin,
      context: access.context ?? null,
      namespace,
      group,
      intervalMs: flags.interval,
    };
    const keys = new Keys(flags.interval + WAITS_PER_ROUND * flags.healTimeout + EXPIRY_MARGIN_MS);
    const names = pods.map(({ metadata }) => metadata.name);
    await obtainConsent({ ...deployed, pods: names, kills: faults.includes('kill'), keys: `${keys.prefix}*` }, flags);

    for (const pod of pods) {
      const entry = record.members.find(({ name }) => name === pod.metadata.name);
      if (entry)
        members.push(await PodMember.open(cluster, entry, await findLogin(cluster, pod, settings, flags.user)));
    }
    await Promise.all(members.map((member) => member.checkLogin()));

    const signal = interruption();
    const arena = new DeployedArena(cluster, members, keys, {
      seed: flags.seed,
      faults,
      timeoutMs: flags.healTimeout,
      signal,
    });
    const mode = pods.some((pod) => agentOf(pod)?.args.includes('--') !== false) ? 'entrypoint' : 'sidecar';
    try {
      const rest = await arena.calm();
      await playRounds(
        arena,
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
    cluster.client.close();
  }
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

function checked(group: string, survey: Survey): Survey {
  checkSuitable(group, survey);
  if (process.env.KUBERNETES_SERVICE_HOST && survey.pods.some(({ metadata }) => metadata.name === hostname())) {
    throw new UserError(`This is the pod ${hostname()}, which the monkey would delete.`, 'Run it outside the group.');
  }
  const unrest = unrestOf(survey);
  if (unrest === null) return survey;
  throw new UserError(`The group ${group} is not at rest, so nothing was done. ${unrest}`, 'Try again once it is.');
}

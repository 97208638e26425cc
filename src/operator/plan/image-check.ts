/**
 * Checks a new Redis image before a rollout. Neither a tag nor a digest reliably gives the server's version, so a
 * short-lived pod runs `redis-server --version` in the image.
 */
import { canRead, serverIn } from '../../core/model/server-versions.ts';
import { type LivePod } from '../cluster/objects.ts';
import { checksumOf, create, remove } from '../cluster/writes.ts';
import { manifestOf } from '../render/metadata.ts';
import { containerOf } from '../render/pod-parts.ts';
import { podBasicsOf } from '../render/pod.ts';
import { redisImageOf, type DesiredGroup } from '../resource/spec.ts';
import { stalled, UNCHANGED, writeWithEvent, waiting, type GroupDecision } from './decision.ts';
import { startFailureOf } from './members.ts';
import type { ObservedGroup } from './observed-group.ts';
import { provideAccount } from './owned.ts';
import { ownedBy } from './wanted.ts';

const INFIX = '-check-';

/** Null if the image may be rolled out. `dataVersion` is the server whose data the image must be able to read. */
export function checkImage(observed: ObservedGroup, dataVersion: string | undefined): GroupDecision | null {
  const { group, snapshot, nowMs } = observed;
  const image = redisImageOf(group);
  const isDue = dataVersion && image !== snapshot.resource.status?.redisImage && !group.spec.redis.allowDowngrade;
  const spec = podSpecOf(group);
  // The name ends in a letter, since a name that ends in a number could be that of some group's member.
  const wanted = manifestOf(group, 'Pod', { spec }, `${INFIX}${checksumOf(spec).slice(0, 8)}x`);
  const { name } = wanted.metadata;

  const checks = observed.all<LivePod>('Pod').filter(({ metadata }) => metadata.name.startsWith(group.name + INFIX));
  const obsolete = checks.find(({ metadata }) => !metadata.deletionTimestamp && !(isDue && metadata.name === name));
  if (obsolete) return waiting('Applying', 'Removing the pod that checked an image.', remove(obsolete));
  if (!isDue) return null;

  const checking = `Asking ${image} for its version.`;
  const pod = observed.find<LivePod>('Pod', name);
  const start = writeWithEvent('CheckingImage', checking, create(ownedBy(observed, wanted)));
  if (!pod) return provideAccount(observed) ?? start;
  const ended = pod.status.containerStatuses?.find((container) => container.name === 'check')?.state?.terminated;
  if (!ended && pod.status.phase !== 'Failed') {
    const failure = startFailureOf(pod, nowMs);
    if (!failure) return waiting('CheckingImage', checking);
    return stalled('ImageRefused', `The pod ${name}, which is to check ${image}, ${failure} ${UNCHANGED}`);
  }
  const server = serverIn(ended?.message ?? '');
  if (!server) {
    const remedy = `See the pod ${name}, and delete it to ask again.`;
    return stalled('ImageRefused', `\`redis-server --version\` gave no version in ${image}. ${UNCHANGED} ${remedy}`);
  }
  if (canRead(server, dataVersion)) return null;
  const remedy = 'Put the image back, or set redis.allowDowngrade.';
  return stalled(
    'DowngradeRefused',
    `${image} is ${server}, which may not read the data of ${dataVersion}. ${UNCHANGED} ${remedy}`,
  );
}

function podSpecOf(group: DesiredGroup): object {
  const { resources, affinity } = group.spec;
  const command = ['sh', '-c', 'redis-server --version > /dev/termination-log'];
  return {
    ...podBasicsOf(group),
    // The members' pod affinity is left out, since it would keep this pod off every node that has a member.
    affinity: affinity?.nodeAffinity ? { nodeAffinity: affinity.nodeAffinity } : undefined,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    containers: [{ ...containerOf(group, 'check', resources, redisImageOf(group)), command }],
  };
}

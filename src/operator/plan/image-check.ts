/** A tag need not say what is in an image, and a digest does not, so a short-lived pod asks the server in it. */
import { ownerOf, type Pod } from '../cluster/objects.ts';
import { checksumOf, create, remove } from '../cluster/writes.ts';
import { manifestOf, withMetadata } from '../render/metadata.ts';
import { podBasicsOf } from '../render/pod.ts';
import { redisImageOf, type Declared } from '../resource/spec.ts';
import { obstacleOf } from './members.ts';
import { stalled, step, waiting, type Outcome } from './outcome.ts';
import { provideAccount } from './owned.ts';
import type { Situation } from './situation.ts';
import { canRead, serverIn } from '../../core/model/server-versions.ts';

const INFIX = '-check-';
const UNCHANGED = 'Nothing has been changed.';

/** Null if the image may be rolled out. `dataVersion` is the server whose data it must read. */
export function checkImage(situation: Situation, dataVersion: string | undefined): Outcome | null {
  const { group, sight, nowMs } = situation;
  const image = redisImageOf(group);
  const isDue = dataVersion && image !== sight.resource.status?.redisImage && !group.spec.redis.allowDowngrade;
  const spec = podSpecOf(group);
  // A letter goes last, as a number would make it the name of a member of some group.
  const wanted = manifestOf(group, 'Pod', { spec }, `${INFIX}${checksumOf(spec).slice(0, 8)}x`);
  const { name } = wanted.metadata;

  const checks = situation.all<Pod>('Pod').filter(({ metadata }) => metadata.name.startsWith(group.name + INFIX));
  const spent = checks.find(({ metadata }) => !metadata.deletionTimestamp && !(isDue && metadata.name === name));
  if (spent) return waiting('Applying', 'Removing the pod that checked an image.', remove(spent));
  if (!isDue) return null;

  const checking = `Asking ${image} for its version.`;
  const pod = situation.find<Pod>('Pod', name);
  const ownerReferences = [{ ...ownerOf(sight.resource), controller: true }];
  const start = step('CheckingImage', checking, create(withMetadata(wanted, { ownerReferences })));
  if (!pod) return provideAccount(situation) ?? start;
  const ended = pod.status.containerStatuses?.find((container) => container.name === 'check')?.state?.terminated;
  if (!ended && pod.status.phase !== 'Failed') {
    const obstacle = obstacleOf(pod, nowMs);
    if (!obstacle) return waiting('CheckingImage', checking);
    return stalled('ImageRefused', `The pod ${name}, which is to check ${image}, ${obstacle} ${UNCHANGED}`);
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

function podSpecOf(group: Declared): object {
  const { imagePullPolicy, securityContext, resources, affinity } = group.spec;
  const command = ['sh', '-c', 'redis-server --version > /dev/termination-log'];
  return {
    ...podBasicsOf(group),
    // The members' rules about each other would keep it off every node that they fill.
    affinity: affinity?.nodeAffinity ? { nodeAffinity: affinity.nodeAffinity } : undefined,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'check', image: redisImageOf(group), imagePullPolicy, command, securityContext, resources }],
  };
}

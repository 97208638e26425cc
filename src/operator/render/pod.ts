/** A member's pod. */
import { accountNameOf, type DesiredGroup } from '../resource/spec.ts';
import { containersOf } from './containers.ts';
import { copied } from './copied.ts';
import { restartChecksumOf, restoreClaimOf } from './files.ts';
import { API_ACCESS, EXPORTER, SIDECAR } from './fixed-parts.ts';
import { podLabelsOf, selectorOf } from './metadata.ts';
import { antiAffinityOf, CHECKSUM_ANNOTATION, everyPodOf, present, settingsVolumesOf } from './pod-parts.ts';
import { userSecretsOf } from './users.ts';

export function podTemplateOf(group: DesiredGroup): object {
  const { spec } = group;
  return {
    metadata: {
      labels: podLabelsOf(group, spec.podLabels, selectorOf(group)),
      annotations: {
        'kubectl.kubernetes.io/default-container': 'autopilot',
        ...spec.podAnnotations,
        [CHECKSUM_ANNOTATION]: restartChecksumOf(spec),
      },
    },
    spec: {
      ...podBasicsOf(group),
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      affinity: antiAffinityOf(selectorOf(group)),
      ...copied(spec, 'memberPod'),
      ...containersOf(group),
      volumes: volumesOf(group),
    },
  };
}

/** What a pod needs in order to be admitted as a member's is. */
export function podBasicsOf(group: DesiredGroup): object {
  return { serviceAccountName: accountNameOf(group), ...everyPodOf(group) };
}

function volumesOf(group: DesiredGroup): object[] {
  const { backup, persistence, mode, metrics, extraVolumes = [] } = group.spec;
  const restoreClaim = restoreClaimOf(group.spec);
  return present<object>(
    ...settingsVolumesOf(group),
    ...userSecretsOf(group).map(({ volume }) => volume),
    API_ACCESS.volume,
    mode === 'sidecar' && SIDECAR.volume,
    metrics?.enabled && EXPORTER.volume,
    backup?.existingClaim && { name: 'backups', persistentVolumeClaim: { claimName: backup.existingClaim } },
    restoreClaim && { name: 'restore', persistentVolumeClaim: { claimName: restoreClaim } },
    !persistence.enabled && { name: 'data', emptyDir: {} },
    ...extraVolumes,
  );
}

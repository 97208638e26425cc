/** Makes one object of a release the operator's. It keeps its content until the spec is applied to it. */
import { RELEASE_NAME_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION } from '../../cluster/helm-release.ts';
import {
  INSTANCE_LABEL,
  MANAGED_BY_LABEL,
  MANAGER,
  type FieldManager,
  type LiveObject,
  type ManagedFields,
} from '../../cluster/objects.ts';
import { patch, type ObjectWrite } from '../../cluster/writes.ts';
import { NOT_FOR_ARGO_CD } from '../wanted.ts';

/** Kubernetes must not roll the operator's template out by itself. No manager may own `rollingUpdate`, a default. */
const ON_DELETE = { updateStrategy: { type: 'OnDelete', rollingUpdate: null } };

/** It gets no owner yet, so that deleting the RedisGroup in the middle of a takeover deletes nothing. */
export function adopt(live: LiveObject, group: string): ObjectWrite {
  const isPassword = live.kind === 'Secret' && live.metadata.name === group;
  const metadata = {
    labels: { [MANAGED_BY_LABEL]: MANAGER, [INSTANCE_LABEL]: isPassword ? null : group },
    annotations: {
      [RELEASE_NAME_ANNOTATION]: null,
      [RELEASE_NAMESPACE_ANNOTATION]: null,
      // An Application that held the chart has marked the object as its own, and would prune it.
      ...NOT_FOR_ARGO_CD,
    },
    managedFields: managersAfterHandover(live.metadata.managedFields ?? []),
  };
  return patch(live, { metadata, ...(live.kind === 'StatefulSet' && { spec: ON_DELETE }) });
}

/**
 * An apply removes only fields that the same manager applied before. So the fields of the chart become the operator's,
 * and those that others added stay theirs. The chart's manager is `helm`, `kubectl` or a GitOps tool: whichever set
 * the label that names Helm.
 */
function managersAfterHandover(managers: readonly FieldManager[]): FieldManager[] {
  const setsLabel = ({ fieldsV1 }: FieldManager): boolean =>
    fieldsV1?.['f:metadata']?.['f:labels']?.[`f:${MANAGED_BY_LABEL}`] !== undefined;
  const names = managers.filter(setsLabel).map(({ manager }) => manager);
  const ofChart = managers.filter(({ manager }) => names.includes(manager));
  const others = managers.filter((each) => !ofChart.includes(each));
  const fieldsV1 = ofChart.map((each) => each.fieldsV1).reduce(unionOf, {});
  return ofChart[0] ? [{ ...ofChart[0], manager: MANAGER, operation: 'Apply', fieldsV1 }, ...others] : others;
}

function unionOf(a: ManagedFields = {}, b: ManagedFields = {}): ManagedFields {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((step) => [step, unionOf(a[step], b[step])]));
}

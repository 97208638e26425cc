import type { V1Container, V1ObjectMeta, V1Pod, V1StatefulSet } from '@kubernetes/client-node';

/** The library's types make every field optional. The API server always sends these. */
type Stored<T> = Required<T> & { readonly metadata: V1ObjectMeta & { readonly name: string } };

export type StoredPod = Stored<V1Pod>;
export type StoredStatefulSet = Stored<V1StatefulSet>;

export function statefulSetNameOf(pod: StoredPod): string | undefined {
  return pod.metadata.ownerReferences?.find(({ kind }) => kind === 'StatefulSet')?.name;
}

export function agentContainerOf({ spec }: StoredPod): V1Container | undefined {
  const hasAgentVariables = ({ env = [] }: V1Container): boolean =>
    env.some(({ name }) => name.startsWith('AUTOPILOT_'));
  return spec.containers.find(({ args }) => args?.[0] === 'run') ?? spec.containers.find(hasAgentVariables);
}

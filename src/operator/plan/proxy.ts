/** Kubernetes rolls the proxy out by itself. The operator only reports how far that is. */
import type { LiveDeployment } from '../cluster/objects.ts';
import { PROXY_SUFFIX } from '../render/proxy.ts';
import { stalled, waiting, type GroupDecision } from './decision.ts';
import type { ObservedGroup } from './observed-group.ts';

/** Null if there is no proxy, or if all its copies are up to date and ready. */
export function waitForProxy(observed: ObservedGroup): GroupDecision | null {
  const name = observed.group.name + PROXY_SUFFIX;
  const deployment = observed.group.spec.proxy?.enabled && observed.find<LiveDeployment>('Deployment', name);
  if (!deployment) return null;
  const { metadata, spec, status } = deployment;
  if (status.observedGeneration !== metadata.generation) {
    return waiting('WaitingForProxy', `Waiting for Kubernetes to take up the Deployment ${name}.`);
  }
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  if (counts.every((count = 0) => count === spec.replicas)) return null;
  const remedy = `\`kubectl describe deployment ${name}\` and its pods' logs say why`;
  return status.conditions?.some(({ reason }) => reason === 'ProgressDeadlineExceeded')
    ? stalled('ProxyHalted', `A new copy of the proxy does not become ready. ${remedy}.`)
    : waiting('WaitingForProxy', `Waiting for the proxy's copies to be ready. If that lasts, ${remedy}.`);
}

export function isProxyServing(observed: ObservedGroup): boolean {
  const name = observed.group.name + PROXY_SUFFIX;
  const deployment = observed.find<LiveDeployment>('Deployment', name);
  return Boolean(deployment?.status.readyReplicas && observed.find('Service', name));
}

/** The disruption budget and the network policy, of which the members and the proxy each have their own. */
import type { ObjectManifest, StringMap } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { labelsOf, manifestOf } from './metadata.ts';
import { PORTS, present, type PortName } from './pod-parts.ts';

/** Those that the spec asks for. `clientPorts` are the ports that `networkPolicy.clients` may reach. */
export function guardsOf(group: DesiredGroup, pods: StringMap, clientPorts: PortName[], suffix = ''): ObjectManifest[] {
  const { podDisruptionBudget, networkPolicy } = group.spec;
  const { clients = [], monitors = [] } = networkPolicy ?? {};
  const selector = { matchLabels: pods };
  // A rule with an empty `from` would admit everyone.
  const ingress = present<object>(
    { from: [{ podSelector: { matchLabels: labelsOf(group) } }] },
    clients.length > 0 && { from: clients, ports: clientPorts.map((name) => ({ port: PORTS[name] })) },
    monitors.length > 0 && { from: monitors, ports: [{ port: PORTS.http }] },
  );
  const budget = { maxUnavailable: 1, selector };
  const policy = { podSelector: selector, policyTypes: ['Ingress'], ingress };
  return present(
    podDisruptionBudget.enabled && manifestOf(group, 'PodDisruptionBudget', { spec: budget }, suffix),
    networkPolicy?.enabled && manifestOf(group, 'NetworkPolicy', { spec: policy }, suffix),
  );
}

/** The disruption budget and the network policy, of which the members and the proxy each have their own. */
import type { ObjectManifest, StringMap } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { labelsOf, manifestOf, proxySelectorOf, selectorOf } from './metadata.ts';
import { PORTS, present, type PortName } from './pod-parts.ts';

/** The ports that `networkPolicy.clients` and `networkPolicy.monitors` may reach. */
type OpenPorts = Record<'clients' | 'monitors', PortName[]>;

/** Those that the spec asks for. */
export function guardsOf(group: DesiredGroup, pods: StringMap, open: OpenPorts, suffix = ''): ObjectManifest[] {
  const { podDisruptionBudget, networkPolicy } = group.spec;
  const { clients = [], monitors = [] } = networkPolicy ?? {};
  const selector = { matchLabels: pods };
  const portsOf = (names: PortName[]): object[] => names.map((name) => ({ port: PORTS[name] }));
  // The members and the proxy are admitted whatever other labels they have, as those of a Helm release.
  const own = [selectorOf(group), proxySelectorOf(group), labelsOf(group)];
  // A rule with an empty `from` would admit everyone.
  const ingress = present<object>(
    { from: own.map((matchLabels) => ({ podSelector: { matchLabels } })) },
    clients.length > 0 && { from: clients, ports: portsOf(open.clients) },
    monitors.length > 0 && { from: monitors, ports: portsOf(open.monitors) },
  );
  const budget = { maxUnavailable: 1, selector };
  const policy = { podSelector: selector, policyTypes: ['Ingress'], ingress };
  return present(
    podDisruptionBudget.enabled && manifestOf(group, 'PodDisruptionBudget', { spec: budget }, suffix),
    networkPolicy?.enabled && manifestOf(group, 'NetworkPolicy', { spec: policy }, suffix),
  );
}

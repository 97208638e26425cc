import type { ObjectManifest } from '../cluster/objects.ts';
import type { ProxySpec } from '../resource/shared/proxy.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { copied } from './copied.ts';
import { manifestOf, selectorOf, withMetadata } from './metadata.ts';
import { PORTS, type PortName } from './pod-parts.ts';

/** `appProtocol` keeps a service mesh from reading the members' links as HTTP, which the port's name suggests. */
export function servicePortOf(name: PortName): object {
  return { name, port: PORTS[name], appProtocol: 'tcp' };
}

/** A Service for clients of Redis, which may be outside the cluster. */
export function clientServiceOf(
  group: DesiredGroup,
  suffix: string,
  { annotations, nodePort }: ProxySpec['service'],
  spec: object,
): ObjectManifest {
  const ports = [{ ...servicePortOf('redis'), nodePort }];
  return withMetadata(manifestOf(group, 'Service', { spec: { ...spec, ports } }, suffix), { annotations });
}

export function memberServicesOf(group: DesiredGroup): ObjectManifest[] {
  const selector = selectorOf(group);
  const service = (suffix: string, names: PortName[], spec: object): ObjectManifest =>
    manifestOf(group, 'Service', { spec: { ...spec, ports: names.map(servicePortOf) } }, suffix);
  // Without a selector, the agents write the Service's one EndpointSlice, so it never leads to two pods.
  const routing = group.spec.service.routing === 'label' && {
    selector: { ...selector, 'redis-autopilot/role': 'primary' },
    publishNotReadyAddresses: true,
  };
  return [
    clientServiceOf(group, '-primary', group.spec.service, { ...routing, ...copied(group.spec, 'primaryService') }),
    service('-replicas', ['redis'], { selector: { ...selector, 'redis-autopilot/readable': 'true' } }),
    service('-sentinel', ['sentinel'], { selector }),
    service('-members', ['redis', 'http', 'sentinel'], { selector, clusterIP: 'None', publishNotReadyAddresses: true }),
  ];
}

/** Finds out how the primary's Service follows the primary, and which rights discovery therefore needs. */
import { isIP } from 'node:net';
import { isLoopback } from '../../base/address.ts';
import { SERVICE_LABEL } from '../../adapters/kubernetes/schemas.ts';
import { isNotFound, type KubernetesClient } from '../../adapters/kubernetes/client.ts';
import {
  PRIMARY_SERVICE_OPT_OUT,
  PRIMARY_SERVICE_REMEDY,
  primaryServiceName,
  routingOf,
  serviceSchema,
} from '../../adapters/kubernetes/primary-service.ts';
import type { Settings } from '../../config/schema.ts';
import { failure, ok, warn, type DoctorFinding } from './finding.ts';

export interface RbacRule {
  readonly group: string;
  readonly resource: string;
  readonly name?: string | undefined;
  readonly verbs: readonly string[];
}

/** A Service that cannot work gives no finding here: the members report it as a trouble. */
export async function checkRouting(
  client: KubernetesClient,
  settings: Settings,
): Promise<{ rules: RbacRule[]; findings: DoctorFinding[] }> {
  const name = primaryServiceName(settings.group);
  const reply = await client.call({ method: 'GET', path: `/api/v1/namespaces/${client.namespace}/services/${name}` });
  const service = serviceSchema.safeParse(reply.body).data;
  const routing = service && routingOf(service);
  const rules: RbacRule[] = [
    { group: '', resource: 'services', name, verbs: ['get'] },
    { group: '', resource: 'pods', name: settings.name ?? process.env.HOSTNAME, verbs: ['get', 'patch'] },
    { group: '', resource: 'events', verbs: ['create'] },
  ];
  if (service && routing === 'label') {
    const message = `The Service ${name} follows the primary's label.`;
    const finding = service.spec.publishNotReadyAddresses
      ? ok('routing', message)
      : warn(
          'routing',
          `${message} But it drops a primary whose pod is not ready, as during a stop or just after a failover.`,
          'Set publishNotReadyAddresses: true on it.',
        );
    return { rules, findings: [finding] };
  }
  rules.push({ group: 'discovery.k8s.io', resource: 'endpointslices', name, verbs: ['create', 'get', 'patch'] });
  if (isNotFound(reply, 'services')) {
    const remedy = `${PRIMARY_SERVICE_REMEDY} ${PRIMARY_SERVICE_OPT_OUT}`;
    return { rules, findings: [warn('routing', `There is no Service ${name} to lead to the primary.`, remedy)] };
  }
  const { advertise = '' } = settings;
  const isListable = routing && isIP(advertise) && !isLoopback(advertise);
  return { rules, findings: isListable ? [await checkAdmission(client, name, advertise)] : [] };
}

/** RBAC is not all: admission may refuse an endpoint too, as OpenShift's does. A dry run asks both, and stores nothing. */
async function checkAdmission(client: KubernetesClient, name: string, address: string): Promise<DoctorFinding> {
  const path = `/apis/discovery.k8s.io/v1/namespaces/${client.namespace}/endpointslices?dryRun=All`;
  const body = {
    metadata: { name, labels: { [SERVICE_LABEL]: name } },
    addressType: `IPv${isIP(address)}`,
    endpoints: [{ addresses: [address] }],
  };
  const reply = await client.call({ method: 'POST', path, body });
  // A conflict with the slice that exists is found only after admission.
  if (reply.status < 300 || reply.status === 409) return ok('routing', `The Service ${name} may list this member.`);
  return failure(
    'routing',
    client.refusal(reply, `list this member in the Service ${name}`, 'create on endpointslices'),
  );
}

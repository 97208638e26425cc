import * as z from 'zod';
import type { ReportedRole } from '../../../core/model/status.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Publication } from '../publication.ts';
import { SetupError } from '../setup-error.ts';
import type { DiscoveryView } from '../view.ts';
import type { PodAnnotations } from './annotations.ts';
import { NamespacedResource } from './resource.ts';
import { metadataSchema } from '../../../adapters/kubernetes/schemas.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';

const ROLE_LABEL = 'redis-autopilot/role';
const READABLE_LABEL = 'redis-autopilot/readable';

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: z.string().optional() }),
  status: z.object({ podIPs: z.array(z.object({ ip: z.string() })).default([]) }),
});

type StringMap = Readonly<Record<string, string>>;

export type MemberPod = z.infer<typeof podSchema>;

/** Keeps the labels by which people see roles, and by which the replicas' Service selects. */
export class PodLabels implements Publication {
  readonly subject = 'the labels of the pods';
  private readonly pods: NamespacedResource<MemberPod>;

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
    private readonly annotations: PodAnnotations,
  ) {
    this.pods = new NamespacedResource(client, 'v1', 'pods', podSchema);
  }

  /** Gives null for a pod without the group's label, which only happens to have a member's name. */
  async podOf(member: string): Promise<MemberPod | null> {
    const pod = /^[a-z0-9][a-z0-9.-]*$/.test(member) ? await this.pods.get(member) : null;
    return pod?.metadata.labels[GROUP_LABEL] === this.group ? pod : null;
  }

  async reconcile(view: DiscoveryView): Promise<boolean> {
    const { name } = view.status();
    const pod = await this.podOf(name);
    const own = view.ownStatus();
    let done = !pod || !own || (await this.label(pod, own.role, own.readable, this.annotations.of(own)));
    for (const member of view.membersToWithdraw()) done = (await this.withdraw(member, view)) && done;
    if (pod || !done) return done;
    throw new SetupError('missing', {
      message: `There is no pod ${this.client.namespace}/${name} with the label ${GROUP_LABEL}=${this.group}.`,
      remedy: 'If this member runs in a pod, give it that label, and name the member after it.',
    });
  }

  /** Changes another member's pod only if its labels attract clients, so as not to fight an agent that still runs. */
  private async withdraw(member: string, view: DiscoveryView): Promise<boolean> {
    const pod = await this.podOf(member);
    const labels = pod?.metadata.labels ?? {};
    if (!pod || (labels[ROLE_LABEL] !== 'primary' && labels[READABLE_LABEL] !== 'true')) return true;
    const listing = view.primaryListing();
    if (listing?.kind === 'vacant' && !(await view.confirm(listing.record))) return false;
    return !view.membersToWithdraw().includes(member) || this.label(pod, 'parked', false);
  }

  private async label(
    { metadata }: MemberPod,
    role: ReportedRole,
    readable: boolean,
    annotations: StringMap = {},
  ): Promise<boolean> {
    const labels = { [ROLE_LABEL]: role, [READABLE_LABEL]: String(readable) };
    const isCurrent = includes(metadata.labels, labels) && includes(metadata.annotations, annotations);
    return isCurrent || this.pods.patch(metadata, { metadata: { labels, annotations } });
  }
}

function includes(present: StringMap, wanted: StringMap): boolean {
  return Object.entries(wanted).every(([key, value]) => present[key] === value);
}

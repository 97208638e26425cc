import * as z from 'zod';
import type { Role } from '../../../core/model/status.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Duty } from '../keeper.ts';
import { Obstacle } from '../obstacle.ts';
import type { Outlook } from '../outlook.ts';
import type { Annotations } from './annotations.ts';
import { metadataSchema, Resource } from './resource.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';

const ROLE_LABEL = 'redis-autopilot/role';
const READABLE_LABEL = 'redis-autopilot/readable';

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: z.string().optional() }),
  status: z.object({ podIPs: z.array(z.object({ ip: z.string() })).default([]) }),
});

type Texts = Readonly<Record<string, string>>;

export type Pod = z.infer<typeof podSchema>;

/** Keeps the labels by which people see roles, and by which the replicas' Service selects. */
export class Pods implements Duty {
  readonly subject = 'the labels of the pods';
  private readonly pods: Resource<Pod>;

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
    private readonly annotations: Annotations,
  ) {
    this.pods = new Resource(client, 'v1', 'pods', podSchema);
  }

  /** A pod without the group's label is a stranger that happens to have a member's name. */
  async of(member: string): Promise<Pod | null> {
    const pod = /^[a-z0-9][a-z0-9.-]*$/.test(member) ? await this.pods.get(member) : null;
    return pod?.metadata.labels[GROUP_LABEL] === this.group ? pod : null;
  }

  async pass(outlook: Outlook): Promise<boolean> {
    const { name } = outlook.status();
    const pod = await this.of(name);
    const own = outlook.own();
    let done = !pod || !own || (await this.label(pod, own.role, own.readable, this.annotations.of(own)));
    for (const absentee of outlook.absentees()) done = (await this.correct(absentee, outlook)) && done;
    if (pod || !done) return done;
    throw new Obstacle('missing', {
      message: `There is no pod ${this.client.namespace}/${name} with the label ${GROUP_LABEL}=${this.group}.`,
      remedy: 'If this member runs in a pod, give it that label, and name the member after it.',
    });
  }

  /** Only withdraws what would draw clients, so that it never fights with an agent that can still speak for itself. */
  private async correct(member: string, outlook: Outlook): Promise<boolean> {
    const pod = await this.of(member);
    const labels = pod?.metadata.labels ?? {};
    if (!pod || (labels[ROLE_LABEL] !== 'primary' && labels[READABLE_LABEL] !== 'true')) return true;
    const claim = outlook.claim();
    if (claim?.kind === 'vacant' && !(await outlook.confirm(claim.record))) return false;
    return !outlook.absentees().includes(member) || this.label(pod, 'parked', false);
  }

  private async label({ metadata }: Pod, role: Role, readable: boolean, annotations: Texts = {}): Promise<boolean> {
    const labels = { [ROLE_LABEL]: role, [READABLE_LABEL]: String(readable) };
    const isCurrent = includes(metadata.labels, labels) && includes(metadata.annotations, annotations);
    return isCurrent || this.pods.patch(metadata, { metadata: { labels, annotations } });
  }
}

function includes(present: Texts, wanted: Texts): boolean {
  return Object.entries(wanted).every(([key, value]) => present[key] === value);
}

import { isIP } from 'node:net';
import * as z from 'zod';
import { memberOf, type GroupRecord } from '../../../core/model/record.ts';
import type { MemberStatus, ReportedRole } from '../../../core/model/status.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Publication } from '../publication.ts';
import { SetupError } from '../errors.ts';
import type { DiscoveryView } from '../view.ts';
import type { PodAnnotations } from './annotations.ts';
import { NamespacedResource } from './resource.ts';
import { metadataSchema } from '../../../adapters/kubernetes/schemas.ts';
import { GROUP_LABEL, READABLE_LABEL, ROLE_LABEL } from '../../../adapters/kubernetes/labels.ts';

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeName: z.string().optional() }),
  status: z.object({ podIPs: z.array(z.object({ ip: z.string() })).default([]) }),
});

/** Null stands for a key that must be absent, as in a merge patch. */
export type WantedValues = Readonly<Record<string, string | null>>;

export type MemberPod = z.infer<typeof podSchema>;

/** Keeps the labels by which people see roles, and by which Services select. */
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
    let done = !pod || (await this.labelOwn(pod, view));
    for (const member of view.membersToWithdraw()) done = (await this.withdraw(member, view)) && done;
    if (pod || !done) return done;
    throw this.missing(name);
  }

  /**
   * The one way in which a pod gets the role `primary`. Every other pod loses it first, so that a Service which selects
   * by it leads to one pod at most. The record is confirmed after the pods are read, and each write is conditional on
   * that reading. Gives the primary's pod as it was read, or null after a lost race.
   */
  async labelPrimary(record: GroupRecord, primary: string, view: DiscoveryView): Promise<MemberPod | null> {
    // A former primary may have left the group, and still have its pod.
    const names = new Set([primary, ...record.members.map(({ name }) => name), record.history.at(-1)?.from ?? primary]);
    const [pod, ...others] = await Promise.all([...names].map((name) => this.podOf(name)));
    const former = others.filter((other) => other !== null).filter(isLabelledPrimary);
    if (former.length > 0 || (pod && !isLabelledPrimary(pod))) {
      if (!(await view.confirm(record)) || view.status().epoch !== record.epoch) return null;
      for (const other of former) if (!(await this.label(other, 'parked', false))) return null;
    }
    if (!pod) throw this.missing(primary);
    if (view.status().name !== primary && isAtOtherAddress(pod, record)) return pod;
    return isLabelledPrimary(pod) || (await this.label(pod, 'primary', false)) ? pod : null;
  }

  private async labelOwn(pod: MemberPod, view: DiscoveryView): Promise<boolean> {
    const own = view.ownStatus();
    if (!own) return true;
    if (own.record && own.role === 'primary' && !isLabelledPrimary(pod)) {
      // The pod has changed by then, so its annotations are left to another pass.
      await this.labelPrimary(own.record, own.name, view);
      return false;
    }
    const role = isLabelledPrimary(pod) && mayStillServe(own, view) ? 'primary' : own.role;
    return this.label(pod, role, own.readable, this.annotations.of(own));
  }

  /** Changes another member's pod only if its labels attract clients, so as not to fight an agent that still runs. */
  private async withdraw(member: string, view: DiscoveryView): Promise<boolean> {
    const pod = await this.podOf(member);
    if (!pod || (!isLabelledPrimary(pod) && pod.metadata.labels[READABLE_LABEL] !== 'true')) return true;
    const listing = view.primaryListing();
    if (listing?.kind === 'vacant' && !(await view.confirm(listing.record))) return false;
    return !view.membersToWithdraw().includes(member) || this.label(pod, 'parked', false);
  }

  private async label(
    { metadata }: MemberPod,
    role: ReportedRole,
    readable: boolean,
    annotations: WantedValues = {},
  ): Promise<boolean> {
    const labels = { [ROLE_LABEL]: role, [READABLE_LABEL]: String(readable) };
    const isCurrent = includes(metadata.labels, labels) && includes(metadata.annotations, annotations);
    return isCurrent || this.pods.patch(metadata, { metadata: { labels, annotations } });
  }

  private missing(member: string): SetupError {
    return new SetupError('missing', {
      message: `There is no pod ${this.client.namespace}/${member} with the label ${GROUP_LABEL}=${this.group}.`,
      remedy: 'If that member runs in a pod, give it that label, and name the member after it.',
    });
  }
}

function isLabelledPrimary({ metadata }: MemberPod): boolean {
  return metadata.labels[ROLE_LABEL] === 'primary';
}

/** The pod may have replaced the member's, as after a forced deletion. Only the member itself can tell. */
function isAtOtherAddress({ metadata, status }: MemberPod, record: GroupRecord): boolean {
  const host = memberOf(record, metadata.name)?.host ?? '';
  return isIP(host) !== 0 && !status.podIPs.some(({ ip }) => ip === host);
}

/** A sidecar that has just started, or that Redis turns away, calls itself parked while its Redis serves on. */
function mayStillServe({ name, record }: MemberStatus, view: DiscoveryView): boolean {
  return (
    !record || (record.state === 'serving' && record.primary.name === name && view.primaryListing()?.kind !== 'vacant')
  );
}

export function includes(present: Readonly<Record<string, string>>, wanted: WantedValues): boolean {
  return Object.entries(wanted).every(([key, value]) => (present[key] ?? null) === value);
}

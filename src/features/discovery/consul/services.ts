import { isDeepStrictEqual } from 'node:util';
import { memberOf, type MemberEntry } from '../../../core/model/record.ts';
import { SetupError } from '../errors.ts';
import type { Demand, PrimaryPublication, Publication } from '../publication.ts';
import type { DiscoveryView } from '../view.ts';
import type { ConsulCatalog, CatalogChange, ServiceInstance } from './catalog.ts';

/** The service `<group>`. It has one instance, which moves, so it can never list two primaries. */
export class PrimaryService implements PrimaryPublication {
  readonly subject: string;
  readonly optOut =
    "A group whose clients use only the proxy or the Sentinel port needs no such service. AUTOPILOT_DISCOVERY=false silences this, but also stops the replicas' service.";
  demand: Demand = 'unknown';

  constructor(
    private readonly catalog: ConsulCatalog,
    private readonly service: string,
  ) {
    this.subject = `the Consul service ${service}`;
  }

  /** Whoever wants the listing gives a token that may register it. Consul hides an instance from one that may not look. */
  async reconcile(view: DiscoveryView): Promise<boolean> {
    if (!view.primaryListing()) return true;
    try {
      const listed = (await this.catalog.instances(this.service)).find(({ id }) => id === this.service);
      if (listed) this.demand = 'wanted';
      const isDue = this.plan(listed, view) !== null;
      const done = await applyConfirmed(this.catalog, this.service, view, () => this.plan(listed, view));
      if (isDue && done) this.demand = 'wanted';
      return done;
    } catch (error) {
      if (error instanceof SetupError && this.demand === 'unknown') this.demand = 'unwanted';
      throw error;
    }
  }

  private plan(listed: ServiceInstance | undefined, view: DiscoveryView): CatalogChange | null {
    const listing = view.primaryListing();
    if (listing?.kind === 'serving') {
      const instance = instanceOf(this.service, listing.primary, ['primary'], true);
      return changeTo(listed, instance, `${listing.primary.name} is the primary.`);
    }
    return listing && listed ? changeTo(listed, { ...listed, passing: false }, 'No primary takes writes.') : null;
  }
}

/**
 * The service `<group>-replica`. Each member keeps its own instance up to date. The primary withdraws the instance of
 * a member that serves no reads, since that member may be unable to.
 */
export class ReplicaService implements Publication {
  readonly subject: string;
  private readonly service: string;

  constructor(
    private readonly catalog: ConsulCatalog,
    group: string,
  ) {
    this.service = `${group}-replica`;
    this.subject = `the Consul service ${this.service}`;
  }

  async reconcile(view: DiscoveryView): Promise<boolean> {
    const { catalog, service } = this;
    const { name } = view.status();
    const listed = await catalog.instances(service);
    const own = this.changeToOwn(listed, view);
    let done = !own || (await catalog.apply(service, own));
    for (const instance of listed.filter(({ member }) => member !== name)) {
      done = (await applyConfirmed(catalog, service, view, () => changeToOther(instance, view))) && done;
    }
    return done;
  }

  private changeToOwn(instances: readonly ServiceInstance[], view: DiscoveryView): CatalogChange | null {
    const own = view.ownStatus();
    if (!own?.record) return null;
    const id = `${this.service}-${own.name}`;
    const listed = instances.find((instance) => instance.id === id);
    const member = memberOf(own.record, own.name);
    if (!member || own.role === 'primary' || (view.hasStopped && !own.readable)) {
      return listed ? { kind: 'delete', id } : null;
    }
    const why = own.readable ? 'serves reads' : 'is loading, detached, lagging or unfit';
    return changeTo(listed, instanceOf(id, member, ['replica'], own.readable), `${own.name} ${why}.`);
  }
}

function changeToOther(listed: ServiceInstance, view: DiscoveryView): CatalogChange | null {
  const { record } = view.status();
  if (view.isActivePrimary() && record && !memberOf(record, listed.member)) return { kind: 'delete', id: listed.id };
  if (!view.membersToWithdraw().includes(listed.member)) return null;
  return changeTo(listed, { ...listed, passing: false }, `${listed.member} is out of reach or serves no reads.`);
}

/** Changes an instance that other members write too. It first confirms this member's record, and then plans again. */
async function applyConfirmed(
  catalog: ConsulCatalog,
  service: string,
  view: DiscoveryView,
  plan: () => CatalogChange | null,
): Promise<boolean> {
  const { record } = view.status();
  const change = plan();
  if (!record || !change) return true;
  const version = await view.confirm(record);
  return version !== null && isDeepStrictEqual(plan(), change) && catalog.apply(service, change, version);
}

function instanceOf(
  id: string,
  { name, host, redisPort }: MemberEntry,
  tags: string[],
  passing: boolean,
): ServiceInstance {
  return { id, member: name, host, port: redisPort, tags, passing };
}

function changeTo(listed: ServiceInstance | undefined, instance: ServiceInstance, why: string): CatalogChange | null {
  return isDeepStrictEqual(listed, instance) ? null : { kind: 'set', instance, why };
}

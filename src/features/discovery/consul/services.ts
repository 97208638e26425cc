import { isDeepStrictEqual } from 'node:util';
import { memberOf, type MemberEntry } from '../../../core/model/record.ts';
import type { Duty } from '../keeper.ts';
import type { Outlook } from '../outlook.ts';
import type { Catalog, Change, Instance } from './catalog.ts';

/** The service `<group>`. It has one instance, which moves, so it can never give two primaries. */
export class PrimaryService implements Duty {
  readonly subject: string;
  readonly namesPrimary = true;

  constructor(
    private readonly catalog: Catalog,
    private readonly service: string,
  ) {
    this.subject = `the Consul service ${service}`;
  }

  async pass(outlook: Outlook): Promise<boolean> {
    if (!outlook.claim()) return true;
    const listed = (await this.catalog.instances(this.service)).find(({ id }) => id === this.service);
    return applyConfirmed(this.catalog, this.service, outlook, () => this.changeOf(listed, outlook));
  }

  private changeOf(listed: Instance | undefined, outlook: Outlook): Change | null {
    const claim = outlook.claim();
    if (claim?.kind === 'serving') {
      const instance = instanceOf(this.service, claim.primary, ['primary'], true);
      return setting(listed, instance, `${claim.primary.name} is the primary.`);
    }
    return claim && listed ? setting(listed, { ...listed, passing: false }, 'No primary takes writes.') : null;
  }
}

/** The service `<group>-replica`. Each member keeps its own instance, and the primary withdraws those of absentees. */
export class ReplicaService implements Duty {
  readonly subject: string;
  private readonly service: string;

  constructor(
    private readonly catalog: Catalog,
    group: string,
  ) {
    this.service = `${group}-replica`;
    this.subject = `the Consul service ${this.service}`;
  }

  async pass(outlook: Outlook): Promise<boolean> {
    const { catalog, service } = this;
    const { name } = outlook.status();
    const listed = await catalog.instances(service);
    const own = this.ownChange(listed, outlook);
    let done = !own || (await catalog.apply(service, own));
    for (const instance of listed.filter(({ member }) => member !== name)) {
      done = (await applyConfirmed(catalog, service, outlook, () => correctionOf(instance, outlook))) && done;
    }
    return done;
  }

  private ownChange(instances: readonly Instance[], outlook: Outlook): Change | null {
    const own = outlook.own();
    if (!own?.record) return null;
    const id = `${this.service}-${own.name}`;
    const listed = instances.find((instance) => instance.id === id);
    const member = memberOf(own.record, own.name);
    if (!member || own.role === 'primary' || (outlook.leaving && !own.readable)) {
      return listed ? { kind: 'delete', id } : null;
    }
    const why = own.readable ? 'serves reads' : 'is loading, detached, lagging or unfit';
    return setting(listed, instanceOf(id, member, ['replica'], own.readable), `${own.name} ${why}.`);
  }
}

function correctionOf(listed: Instance, outlook: Outlook): Change | null {
  const { record } = outlook.status();
  if (outlook.leads() && record && !memberOf(record, listed.member)) return { kind: 'delete', id: listed.id };
  if (!outlook.absentees().includes(listed.member)) return null;
  return setting(listed, { ...listed, passing: false }, `${listed.member} is out of reach or serves no reads.`);
}

/** Makes a change on another's behalf, if this member's record is the store's and it is still called for by then. */
async function applyConfirmed(
  catalog: Catalog,
  service: string,
  outlook: Outlook,
  plan: () => Change | null,
): Promise<boolean> {
  const { record } = outlook.status();
  const change = plan();
  if (!record || !change) return true;
  const version = await outlook.confirm(record);
  return version !== null && isDeepStrictEqual(plan(), change) && catalog.apply(service, change, version);
}

function instanceOf(id: string, { name, host, redisPort }: MemberEntry, tags: string[], passing: boolean): Instance {
  return { id, member: name, host, port: redisPort, tags, passing };
}

function setting(listed: Instance | undefined, instance: Instance, why: string): Change | null {
  return isDeepStrictEqual(listed, instance) ? null : { kind: 'set', instance, why };
}

/**
 * One pass over one group. The mirrors only tell whether there is anything to do, which costs no request. What is
 * written is planned again from objects that were read just now, and holds only if they have not changed since.
 */
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { ApiError, type Api } from './cluster/api.ts';
import type { GroupKey } from './cluster/informer.ts';
import { belongingOf, MANAGER, ownerOf, type Kind, type Live } from './cluster/objects.ts';
import { applyStatus, create, type News, type Write } from './cluster/writes.ts';
import type { Verdict } from './plan/outcome.ts';
import { planFor, type Plan } from './plan/plan.ts';
import type { Sight } from './plan/situation.ts';
import { isLeftToNewer, newsBetween, statusOf, timeOf } from './plan/status.ts';
import type { RedisGroup } from './resource/status.ts';

/** Some of a plan depends on the time, and on objects of others, which are not watched. */
const RECHECK_MS = { ready: 300_000, waiting: 5000, stalled: 10_000 };
const LOST_RACE_MS = 100;
const LISTED_KINDS: readonly Kind[] = ['Pod', 'PersistentVolumeClaim'];

export interface GroupControllerOptions {
  readonly api: Api;
  /** All that the mirrors have of a group, its RedisGroup included. */
  readonly cached: (key: GroupKey) => Live[];
  readonly defaultImage: string;
  readonly log: Logger;
}

export class GroupController {
  constructor(private readonly options: GroupControllerOptions) {}

  /** Gives the time until the next pass, or null if only a change calls for one. */
  async reconcile(key: GroupKey): Promise<number | null> {
    const { cached, defaultImage } = this.options;
    const objects = cached(key);
    const resource: RedisGroup | undefined = objects.find(({ kind }) => kind === 'RedisGroup');
    if (!isOurs(resource)) return null;
    const draft = planFor({ resource, objects, isFresh: false }, defaultImage, Date.now());
    const isSettled =
      draft.writes.length === 0 && isDeepStrictEqual(statusOf(resource, draft, Date.now()), resource.status);
    if (isSettled) return RECHECK_MS[draft.verdict.state];

    const sight = await this.look(resource, objects, draft.writes);
    if (!sight) return null;
    const plan = planFor(sight, defaultImage, Date.now());
    try {
      await this.carryOut(sight.resource, plan);
      return RECHECK_MS[plan.verdict.state];
    } catch (error) {
      if (isLostRace(error)) return LOST_RACE_MS;
      throw error;
    }
  }

  /** The RedisGroup is read last. An object that another copy wrote from a later spec then fails the precondition. */
  private async look(known: RedisGroup, cached: readonly Live[], writes: readonly Write[]): Promise<Sight | null> {
    const { api } = this.options;
    const { name: group, namespace } = known.metadata;
    const idOf = (kind: Kind, name: string): string => `${kind}/${name}`;
    const always = (['StatefulSet', 'Lease', 'Secret'] as const).map((kind) => ({ kind, name: group }));
    const named = [...always, ...writes].filter(({ kind }) => kind !== 'RedisGroup' && !LISTED_KINDS.includes(kind));
    const wanted = new Map(named.map((each) => [idOf(each.kind, each.name), each]));

    const objects = cached.filter(
      ({ kind, metadata }) => !LISTED_KINDS.includes(kind) && !wanted.has(idOf(kind, metadata.name)),
    );
    for (const kind of LISTED_KINDS) {
      const { selector, label } = belongingOf(kind);
      objects.push(...(await api.list({ kind, namespace, selector: `${selector},${label}=${group}` })).items);
    }
    for (const { kind, name } of wanted.values()) {
      const object = await api.get(kind, namespace, name);
      if (object) objects.push(object);
    }
    const resource = await api.get('RedisGroup', namespace, group);
    return isOurs(resource) ? { resource, objects, isFresh: true } : null;
  }

  private async carryOut(seen: RedisGroup, plan: Plan): Promise<void> {
    let resource = seen;
    let failure: unknown;
    for (const write of plan.writes) {
      try {
        const written = await this.options.api.write(write);
        if (write.kind === 'RedisGroup') resource = written;
        if (write.news) await this.tell(resource, write.news);
      } catch (error) {
        if (isLostRace(error)) throw error;
        failure ??= error;
        // Members are safe without a Service, for which a cluster may have no address left. Not so without the rest.
        if (write.kind !== 'Service') break;
      }
    }
    await this.report(resource, failure ? { ...plan, verdict: verdictOn(failure) } : plan);
    if (failure) throw failure;
  }

  private async report(resource: RedisGroup, plan: Plan): Promise<void> {
    const status = statusOf(resource, plan, Date.now());
    if (isDeepStrictEqual(status, resource.status)) return;
    await this.options.api.write(applyStatus(resource, status));
    for (const news of newsBetween(resource.status, status)) await this.tell(resource, news);
  }

  private async tell(resource: RedisGroup, { reason, message, isWarning }: News): Promise<void> {
    const { api, log } = this.options;
    const { name, namespace } = resource.metadata;
    const fields = { group: `${namespace}/${name}`, reason };
    log[isWarning ? 'warn' : 'info'](fields, message);
    const nowMs = Date.now();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      // Times have whole seconds, so the name keeps the order.
      metadata: { name: `${name}.${nowMs.toString(16)}${randomBytes(3).toString('hex')}`, namespace },
      involvedObject: { ...ownerOf(resource), namespace },
      type: isWarning ? 'Warning' : 'Normal',
      reason,
      message,
      source: { component: MANAGER },
      firstTimestamp: timeOf(nowMs),
      lastTimestamp: timeOf(nowMs),
      count: 1,
    } as const;
    await api.write(create(event)).catch((error: unknown) => log.warn(fields, describeError(error)));
  }
}

function verdictOn(error: unknown): Verdict {
  const isRefusal = error instanceof ApiError && error.status >= 400 && error.status !== 429;
  return { state: isRefusal ? 'stalled' : 'waiting', reason: 'WriteFailed', message: describeError(error) };
}

function isOurs(resource: RedisGroup | undefined): resource is RedisGroup {
  return resource !== undefined && !resource.metadata.deletionTimestamp && !isLeftToNewer(resource);
}

/** The object has changed, appeared or gone since it was read. */
function isLostRace(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 409 || error.status === 404);
}

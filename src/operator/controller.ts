/**
 * One pass over one group. The informers' caches only tell whether there is anything to do, which costs no request. If
 * there is, the writes are planned again from objects that were read just now, and succeed only if those objects have
 * not changed since.
 */
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { TOO_MANY_REQUESTS } from '../adapters/kubernetes/retry-after.ts';
import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { OperatorApiError, type OperatorApi } from './cluster/api.ts';
import type { ClusterCache } from './cluster/cache.ts';
import { readAgain } from './cluster/fresh-read.ts';
import { readRevisions } from './cluster/helm-release.ts';
import type { GroupKey } from './cluster/informer.ts';
import { MANAGER, ownerReferenceTo } from './cluster/objects.ts';
import { create, replaceStatus, type GroupEvent, type ObjectWrite } from './cluster/writes.ts';
import type { GroupReadiness } from './plan/decision.ts';
import { eventsOf } from './plan/events.ts';
import type { GroupSnapshot } from './plan/observed-group.ts';
import { planFor, type GroupDefaults, type GroupPlan } from './plan/plan.ts';
import { isManagedByNewerRelease, statusOf, timeOf } from './plan/status.ts';
import { CONNECTION_SUFFIX } from './render/connection.ts';
import type { RedisGroup } from './resource/status.ts';

/** A plan also depends on the time, and on objects that are not watched, so each group is checked again this often. */
const RECHECK_MS = { ready: 300_000, waiting: 5000, stalled: 10_000 };
const LOST_RACE_MS = 100;

export interface GroupControllerOptions {
  readonly api: OperatorApi;
  readonly cache: ClusterCache;
  readonly defaults: GroupDefaults;
  readonly log: Logger;
}

export class GroupController {
  constructor(private readonly options: GroupControllerOptions) {}

  /** Gives the time until the next pass, or null if only a change calls for one. */
  async reconcile(key: GroupKey): Promise<number | null> {
    const { cache, defaults } = this.options;
    const objects = cache.objectsOf(key);
    const resource: RedisGroup | undefined = objects.find(({ kind }) => kind === 'RedisGroup');
    if (!shouldManage(resource)) return null;
    const cached = { resource, objects, obstacles: cache.obstacles(), isFresh: false };
    const draft = planFor(cached, defaults, Date.now());
    cache.retry(draft.missingKinds ?? []);
    const isSettled =
      draft.writes.length === 0 && isDeepStrictEqual(statusOf(resource, draft, Date.now()), resource.status);
    if (isSettled) return RECHECK_MS[draft.readiness.state];

    const snapshot = await this.readFresh(cached, draft);
    if (!snapshot) return null;
    const plan = planFor(snapshot, defaults, Date.now());
    try {
      await this.execute(snapshot.resource, plan);
      return RECHECK_MS[plan.readiness.state];
    } catch (error) {
      if (isLostRace(error)) return LOST_RACE_MS;
      throw error;
    }
  }

  /**
   * The RedisGroup is read last, so no object here was written from a later spec than the one read. If another copy of
   * the operator writes one afterwards, this copy's write fails its precondition.
   */
  private async readFresh(cached: GroupSnapshot, draft: GroupPlan): Promise<GroupSnapshot | null> {
    const { api } = this.options;
    const { name, namespace } = cached.resource.metadata;
    const objects = await readAgain(api, cached.resource, cached.objects, [...draft.reads, ...draft.writes]);
    const revisions = draft.release && (await readRevisions(api, namespace, draft.release));
    const resource = await api.get('RedisGroup', namespace, name);
    if (!shouldManage(resource)) return null;
    // The objects were chosen for the cached RedisGroup. The change that the cache lacks brings another pass.
    return asksTheSame(resource, cached.resource) ? { ...cached, resource, objects, revisions, isFresh: true } : null;
  }

  private async execute(seen: RedisGroup, plan: GroupPlan): Promise<void> {
    let resource = seen;
    let failure: unknown;
    let connectionFailure: unknown;
    const connectionWrite = plan.writes.find(
      ({ kind, name }) => plan.connection && kind === 'Secret' && name === seen.metadata.name + CONNECTION_SUFFIX,
    );
    const done = new Set<ObjectWrite>();
    for (const write of plan.writes) {
      if (write.needs?.some((needed) => !done.has(needed))) continue;
      try {
        const written = await this.options.api.write(write);
        done.add(write);
        if (write.kind === 'RedisGroup') resource = written;
        if (write.event) await this.recordEvent(resource, write.event);
      } catch (error) {
        if (isLostRace(error)) throw error;
        if (write === connectionWrite && isRefusal(error)) connectionFailure = error;
        else failure ??= error;
        if (!isRefusal(error)) break;
      }
    }
    const cause = connectionFailure ?? failure;
    const isUnwritten = connectionWrite && !done.has(connectionWrite);
    await this.writeStatus(resource, {
      ...plan,
      readiness: failure ? readinessAfter(failure) : plan.readiness,
      connection: isUnwritten ? { reason: 'WriteFailed', message: describeError(cause) } : plan.connection,
    });
    if (cause) throw failure ?? cause;
  }

  private async writeStatus(resource: RedisGroup, plan: GroupPlan): Promise<void> {
    const status = statusOf(resource, plan, Date.now());
    if (isDeepStrictEqual(status, resource.status)) return;
    const written: RedisGroup = await this.options.api.write(replaceStatus(resource, status));
    for (const event of eventsOf(resource.status, written.status, plan.history))
      await this.recordEvent(resource, event);
  }

  private async recordEvent(resource: RedisGroup, { reason, message, isWarning }: GroupEvent): Promise<void> {
    const { api, log } = this.options;
    const { name, namespace } = resource.metadata;
    const fields = { group: `${namespace}/${name}`, reason };
    log[isWarning ? 'warn' : 'info'](fields, message);
    const nowMs = Date.now();
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      // An Event's times have only whole seconds, so the milliseconds in its name keep the order.
      metadata: { name: `${name}.${nowMs.toString(16)}${randomBytes(3).toString('hex')}`, namespace },
      involvedObject: { ...ownerReferenceTo(resource), namespace },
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

/** Whether two readings of a RedisGroup have the same spec and annotations. */
export function asksTheSame(a: RedisGroup, b: RedisGroup): boolean {
  const requestIn = ({ metadata }: RedisGroup): unknown[] => [metadata.uid, metadata.generation, metadata.annotations];
  return isDeepStrictEqual(requestIn(a), requestIn(b));
}

/** The API server, or a webhook behind it, has turned down this one write. Others may succeed. */
function isRefusal(error: unknown): boolean {
  return error instanceof OperatorApiError && error.status >= 400 && error.status !== TOO_MANY_REQUESTS;
}

function readinessAfter(error: unknown): GroupReadiness {
  return { state: isRefusal(error) ? 'stalled' : 'waiting', reason: 'WriteFailed', message: describeError(error) };
}

function shouldManage(resource: RedisGroup | undefined): resource is RedisGroup {
  return resource !== undefined && !resource.metadata.deletionTimestamp && !isManagedByNewerRelease(resource);
}

/** The object has changed, appeared or gone since it was read. */
function isLostRace(error: unknown): boolean {
  return error instanceof OperatorApiError && (error.status === 409 || error.status === 404);
}

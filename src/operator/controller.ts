/**
 * One pass over one group. The informers' caches only tell whether there is anything to do, which costs no request. If
 * there is, the writes are planned again from objects that were read just now, and succeed only if those objects have
 * not changed since.
 */
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { isMissingProxyRight, OperatorApiError, type OperatorApi } from './cluster/api.ts';
import type { GroupKey } from './cluster/informer.ts';
import { groupLabelsOf, MANAGER, ownerReferenceTo, type ObjectKind, type LiveObject } from './cluster/objects.ts';
import { applyStatus, create, type GroupEvent, type ObjectWrite } from './cluster/writes.ts';
import type { GroupReadiness } from './plan/decision.ts';
import type { GroupSnapshot } from './plan/observed-group.ts';
import { planFor, type GroupPlan } from './plan/plan.ts';
import { isManagedByNewerRelease, eventsBetween, statusOf, timeOf } from './plan/status.ts';
import type { RedisGroup } from './resource/status.ts';

/** A plan also depends on the time, and on objects that are not watched, so each group is checked again this often. */
const RECHECK_MS = { ready: 300_000, waiting: 5000, stalled: 10_000 };
const LOST_RACE_MS = 100;
const LISTED_KINDS: readonly ObjectKind[] = ['Pod', 'PersistentVolumeClaim'];

export interface GroupControllerOptions {
  readonly api: OperatorApi;
  /** The informers' cached objects of a group, its RedisGroup included. */
  readonly cached: (key: GroupKey) => LiveObject[];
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
    if (!shouldManage(resource)) return null;
    const draft = planFor({ resource, objects, isFresh: false }, defaultImage, Date.now());
    const isSettled =
      draft.writes.length === 0 && isDeepStrictEqual(statusOf(resource, draft, Date.now()), resource.status);
    if (isSettled) return RECHECK_MS[draft.readiness.state];

    const snapshot = await this.readFresh(resource, objects, draft.writes);
    if (!snapshot) return null;
    const plan = planFor(snapshot, defaultImage, Date.now());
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
  private async readFresh(
    known: RedisGroup,
    cached: readonly LiveObject[],
    writes: readonly ObjectWrite[],
  ): Promise<GroupSnapshot | null> {
    const { api } = this.options;
    const { name: group, namespace } = known.metadata;
    const idOf = (kind: ObjectKind, name: string): string => `${kind}/${name}`;
    const always = (['StatefulSet', 'Lease', 'Secret'] as const).map((kind) => ({ kind, name: group }));
    const named = [...always, ...writes].filter(({ kind }) => kind !== 'RedisGroup' && !LISTED_KINDS.includes(kind));
    const wanted = new Map(named.map((each) => [idOf(each.kind, each.name), each]));

    const objects = cached.filter(
      ({ kind, metadata }) => !LISTED_KINDS.includes(kind) && !wanted.has(idOf(kind, metadata.name)),
    );
    for (const kind of LISTED_KINDS) {
      const { selector, label } = groupLabelsOf(kind);
      objects.push(...(await api.list({ kind, namespace, selector: `${selector},${label}=${group}` })).items);
    }
    for (const { kind, name } of wanted.values()) {
      const object = await api.get(kind, namespace, name).catch((error: unknown) => {
        // The write that follows is refused too, and the status then says so.
        if (!isMissingProxyRight(kind, error)) throw error;
      });
      if (object) objects.push(object);
    }
    const resource = await api.get('RedisGroup', namespace, group);
    return shouldManage(resource) ? { resource, objects, isFresh: true } : null;
  }

  private async execute(seen: RedisGroup, plan: GroupPlan): Promise<void> {
    let resource = seen;
    let failure: unknown;
    for (const write of plan.writes) {
      try {
        const written = await this.options.api.write(write);
        if (write.kind === 'RedisGroup') resource = written;
        if (write.event) await this.recordEvent(resource, write.event);
      } catch (error) {
        if (isLostRace(error)) throw error;
        failure ??= error;
        // A refused Service holds up no other write: members are safe without it, and the cluster may have run out of
        // addresses. Any other failure ends the pass.
        if (write.kind !== 'Service') break;
      }
    }
    await this.writeStatus(resource, failure ? { ...plan, readiness: readinessAfter(failure) } : plan);
    if (failure) throw failure;
  }

  private async writeStatus(resource: RedisGroup, plan: GroupPlan): Promise<void> {
    const status = statusOf(resource, plan, Date.now());
    if (isDeepStrictEqual(status, resource.status)) return;
    await this.options.api.write(applyStatus(resource, status));
    for (const event of eventsBetween(resource.status, status)) await this.recordEvent(resource, event);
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

function readinessAfter(error: unknown): GroupReadiness {
  const isRefusal = error instanceof OperatorApiError && error.status >= 400 && error.status !== 429;
  return { state: isRefusal ? 'stalled' : 'waiting', reason: 'WriteFailed', message: describeError(error) };
}

function shouldManage(resource: RedisGroup | undefined): resource is RedisGroup {
  return resource !== undefined && !resource.metadata.deletionTimestamp && !isManagedByNewerRelease(resource);
}

/** The object has changed, appeared or gone since it was read. */
function isLostRace(error: unknown): boolean {
  return error instanceof OperatorApiError && (error.status === 409 || error.status === 404);
}

import { ListWatch, type KubernetesObject } from '@kubernetes/client-node';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Reconciler } from '../../base/reconciler.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { OperatorApiError, type OperatorApi, type ObjectQuery } from './api.ts';
import { KINDS, OPTIONAL_KINDS, type LiveObject, type Selection } from './objects.ts';
import { BoundedWatch, GONE } from './watch.ts';

const PAUSE_BETWEEN_WATCHES_MS = 250;
const PAUSE_BETWEEN_RETRIES_MS = 2000;
const BACKOFF = { firstMs: 500, longestMs: 10_000 };

const REMEDIES = new Map([
  [401, " Renew the kubeconfig's credentials."],
  [403, ' Apply `redis-autopilot operator manifests` with the same --namespace or --all-namespaces.'],
  [404, ' Apply `redis-autopilot operator manifests`, which defines the RedisGroup.'],
]);

/** A group's `namespace/name`. */
export type GroupKey = string;

/** Why the operator cannot handle one of `OPTIONAL_KINDS`. */
export type KindObstacle = 'no-right' | 'no-definition';

const OBSTACLES = new Map<number, KindObstacle>([
  [403, 'no-right'],
  [404, 'no-definition'],
]);

export type OnObjectChange = (key: GroupKey, before: LiveObject | undefined, after: LiveObject | undefined) => void;

/** The library's informer for the groups' objects of one kind, restarted whenever it stops. Its cache may be behind. */
export class GroupInformer {
  /** While this is set, the informer makes no request until `retry` is called. */
  obstacle: KindObstacle | undefined;
  private obstacleMetAtMs = 0;
  private watches: Reconciler | undefined;
  private informer: ListWatch<KubernetesObject> | undefined;
  /** Each object as it was last passed on, since the library's events do not say what an object was before. */
  private readonly lastSeen = new Map<string, LiveObject>();
  private readonly repeats = new LogRateLimiter();
  private readonly query: ObjectQuery;

  constructor(
    private readonly api: OperatorApi,
    readonly selection: Selection,
    namespace: string | undefined,
    private readonly onChange: OnObjectChange,
    private readonly log: Logger,
  ) {
    this.query = { ...selection, namespace };
  }

  /** Resolves once the cache is filled, or an obstacle is met. The informer runs for as long as the process lives. */
  async start(): Promise<void> {
    const { api, query } = this;
    const path = await api.pathOf(query);
    const list = async (): Promise<{ items: KubernetesObject[]; metadata: object }> => {
      const { items, resourceVersion } = await api.list(query);
      return { items: items as unknown as KubernetesObject[], metadata: { resourceVersion } };
    };
    return new Promise((onStarted) => {
      const onFilled = (): void => {
        this.obstacle = undefined;
        onStarted();
      };
      const informer = new ListWatch(path, new BoundedWatch(api.config, onFilled), list, false, query.selector);
      informer.on('add', (object) => this.passOn(object as unknown as LiveObject, 'present'));
      informer.on('update', (object) => this.passOn(object as unknown as LiveObject, 'present'));
      informer.on('delete', (object) => this.passOn(object as unknown as LiveObject, 'deleted'));
      // A failed list then makes `informer.start()` reject, as a failed watch does.
      informer.on('error', (error) => {
        throw error;
      });
      this.informer = informer;
      const pass = async (): Promise<number | null> => {
        await this.watchOnce();
        if (!this.obstacle) return PAUSE_BETWEEN_WATCHES_MS;
        onStarted();
        return null;
      };
      this.watches = new Reconciler({ pass, backoff: BACKOFF, onError: (error) => this.warn(error) });
      this.watches.wake();
    });
  }

  /** Looks whether the obstacle, if any, has gone. */
  retry(): void {
    if (this.obstacle && performance.now() > this.obstacleMetAtMs + PAUSE_BETWEEN_RETRIES_MS) this.watches?.wake();
  }

  objectsOf(key: GroupKey): LiveObject[] {
    const [namespace, group] = key.split('/');
    const objects = (this.informer?.list(namespace) ?? []) as unknown as readonly LiveObject[];
    return this.obstacle ? [] : objects.filter((object) => groupNameOf(object, this.selection) === group);
  }

  private async watchOnce(): Promise<void> {
    try {
      await this.informer?.start();
    } catch (cause) {
      const error =
        cause instanceof OperatorApiError ? cause : this.api.errorOf(`watch ${KINDS[this.query.kind].plural}`, cause);
      if (error.status === GONE) return;
      const obstacle = OPTIONAL_KINDS.includes(this.query.kind) && OBSTACLES.get(error.status);
      if (!obstacle) throw error;
      if (obstacle === 'no-right' && obstacle !== this.obstacle) this.warn(error);
      this.obstacle = obstacle;
      this.obstacleMetAtMs = performance.now();
    }
  }

  private warn(error: unknown): void {
    const message = describeError(error) + (REMEDIES.get(error instanceof OperatorApiError ? error.status : 0) ?? '');
    if (this.repeats.admit(message)) this.log.warn(message);
  }

  private passOn(object: LiveObject, state: 'present' | 'deleted'): void {
    const { namespace, name } = object.metadata;
    const id = `${namespace}/${name}`;
    const [before, after] = [this.lastSeen.get(id), state === 'present' ? object : undefined];
    if (after) this.lastSeen.set(id, after);
    else this.lastSeen.delete(id);
    // A change of its label moves an object from one group to another, and concerns both.
    for (const each of [before, after])
      if (each) this.onChange(`${namespace}/${groupNameOf(each, this.selection)}`, before, after);
  }
}

function groupNameOf({ metadata }: LiveObject, { label }: Selection): string | undefined {
  return label ? metadata.labels?.[label] : metadata.name;
}

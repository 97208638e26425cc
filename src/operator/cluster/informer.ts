import { ListWatch, type KubernetesObject } from '@kubernetes/client-node';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Reconciler } from '../../base/reconciler.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { isMissingProxyRight, OperatorApiError, type OperatorApi, type ObjectQuery } from './api.ts';
import { groupLabelsOf, KINDS, type ObjectKind, type LiveObject } from './objects.ts';
import { BoundedWatch, GONE } from './watch.ts';

const PAUSE_BETWEEN_WATCHES_MS = 250;
const BACKOFF = { firstMs: 500, longestMs: 10_000 };

const REMEDIES = new Map([
  [401, " Renew the kubeconfig's credentials."],
  [403, ' Apply `redis-autopilot operator manifests` with the same --namespace or --all-namespaces.'],
  [404, ' Apply `redis-autopilot operator manifests`, which defines the RedisGroup.'],
]);

/** A group's `namespace/name`. */
export type GroupKey = string;

export type OnObjectChange = (key: GroupKey, before: LiveObject | undefined, after: LiveObject | undefined) => void;

/** The library's informer for the groups' objects of one kind, restarted whenever it stops. Its cache may be behind. */
export class GroupInformer {
  private informer: ListWatch<KubernetesObject> | undefined;
  /** Each object as it was last passed on, since the library's events do not say what an object was before. */
  private readonly lastSeen = new Map<string, LiveObject>();
  private readonly repeats = new LogRateLimiter();
  private readonly query: ObjectQuery;

  constructor(
    private readonly api: OperatorApi,
    kind: ObjectKind,
    namespace: string | undefined,
    private readonly onChange: OnObjectChange,
    private readonly log: Logger,
  ) {
    this.query = { kind, namespace, selector: groupLabelsOf(kind).selector };
  }

  /**
   * Resolves once the cache is filled, or is refused for a right that only proxies need. The informer then runs for as
   * long as the process lives.
   */
  async start(): Promise<void> {
    const { api, query } = this;
    const path = await api.pathOf(query);
    const list = async (): Promise<{ items: KubernetesObject[]; metadata: object }> => {
      const { items, resourceVersion } = await api.list(query);
      return { items: items as unknown as KubernetesObject[], metadata: { resourceVersion } };
    };
    return new Promise((onFilled) => {
      const informer = new ListWatch(path, new BoundedWatch(api.config, onFilled), list, false, query.selector);
      informer.on('add', (object) => this.passOn(object as unknown as LiveObject, 'present'));
      informer.on('update', (object) => this.passOn(object as unknown as LiveObject, 'present'));
      informer.on('delete', (object) => this.passOn(object as unknown as LiveObject, 'deleted'));
      // A failed list then makes `informer.start()` reject, as a failed watch does.
      informer.on('error', (error) => {
        throw error;
      });
      this.informer = informer;
      const onError = (error: unknown): void => {
        this.warn(error);
        if (isMissingProxyRight(query.kind, error)) onFilled();
      };
      new Reconciler({ pass: () => this.watchOnce(), backoff: BACKOFF, onError }).wake();
    });
  }

  objectsOf(key: GroupKey): LiveObject[] {
    const [namespace, group] = key.split('/');
    const objects = (this.informer?.list(namespace) ?? []) as unknown as readonly LiveObject[];
    const { label } = groupLabelsOf(this.query.kind);
    return objects.filter((object) => groupNameOf(object, label) === group);
  }

  private async watchOnce(): Promise<number> {
    try {
      await this.informer?.start();
    } catch (cause) {
      const error =
        cause instanceof OperatorApiError ? cause : this.api.errorOf(`watch ${KINDS[this.query.kind].plural}`, cause);
      if (error.status !== GONE) throw error;
    }
    return PAUSE_BETWEEN_WATCHES_MS;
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
    const { label } = groupLabelsOf(this.query.kind);
    for (const each of [before, after])
      if (each) this.onChange(`${namespace}/${groupNameOf(each, label)}`, before, after);
  }
}

function groupNameOf({ metadata }: LiveObject, label: string | undefined): string | undefined {
  return label ? metadata.labels?.[label] : metadata.name;
}

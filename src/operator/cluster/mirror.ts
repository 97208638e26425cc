import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Repeats } from '../../base/repeats.ts';
import { ApiError, type Api, type Collection } from './api.ts';
import { belongingOf, type Kind, type Live } from './objects.ts';

const REST_MS = { first: 250, last: 10_000 };
const GONE = 410;

const REMEDIES = new Map([
  [401, " Renew the kubeconfig's credentials."],
  [403, ' Apply `redis-autopilot operator manifests` with the same --namespace or --all-namespaces.'],
  [404, ' Apply `redis-autopilot operator manifests`, which defines the RedisGroup.'],
]);

/** A group's `namespace/name`. */
export type GroupKey = string;

export type OnChange = (key: GroupKey, before: Live | undefined, after: Live | undefined) => void;

/** A copy of the groups' objects of one kind, kept by a watch. It may be behind. */
export class Mirror {
  private readonly objects = new Map<string, Live>();
  private readonly groups = new Map<GroupKey, Set<Live>>();
  private readonly repeats = new Repeats();
  private readonly collection: Collection;

  constructor(
    private readonly api: Api,
    kind: Kind,
    namespace: string | undefined,
    private readonly onChange: OnChange,
    private readonly log: Logger,
  ) {
    this.collection = { kind, namespace, selector: belongingOf(kind).selector };
  }

  /** Resolves once it is filled, and then follows for as long as the process lives. */
  start(): Promise<void> {
    return new Promise((onFilled) => void this.follow(onFilled));
  }

  of(key: GroupKey): Live[] {
    return [...(this.groups.get(key) ?? [])];
  }

  private async follow(onFilled: () => void): Promise<never> {
    let version: string | null = null;
    for (let restMs = REST_MS.first; ; await sleep(restMs)) {
      try {
        version ??= await this.fill();
        onFilled();
        await this.api.watch(this.collection, version, ({ type, object }) => {
          version = object.metadata.resourceVersion;
          if (type !== 'BOOKMARK') this.put(idOf(object), type === 'DELETED' ? undefined : object);
        });
        restMs = REST_MS.first;
      } catch (error) {
        version = null;
        const status = error instanceof ApiError ? error.status : 0;
        if (status === GONE) continue;
        restMs = Math.min(2 * restMs, REST_MS.last);
        const message = describeError(error) + (REMEDIES.get(status) ?? '');
        if (this.repeats.isNews(message)) this.log.warn(message);
      }
    }
  }

  private async fill(): Promise<string> {
    const { items, resourceVersion } = await this.api.list(this.collection);
    const listed = new Map(items.map((item) => [idOf(item), item]));
    for (const id of new Set([...this.objects.keys(), ...listed.keys()])) this.put(id, listed.get(id));
    return resourceVersion;
  }

  private put(id: string, after: Live | undefined): void {
    const before = this.objects.get(id);
    if (before?.metadata.resourceVersion === after?.metadata.resourceVersion) return;
    if (before) {
      const siblings = this.groups.get(groupOf(before));
      siblings?.delete(before);
      if (siblings?.size === 0) this.groups.delete(groupOf(before));
      this.objects.delete(id);
    }
    if (after) {
      this.groups.set(groupOf(after), (this.groups.get(groupOf(after)) ?? new Set<Live>()).add(after));
      this.objects.set(id, after);
    }
    for (const object of [before, after]) if (object) this.onChange(groupOf(object), before, after);
  }
}

function idOf({ metadata }: Live): string {
  return `${metadata.namespace}/${metadata.name}`;
}

function groupOf({ kind, metadata }: Live): GroupKey {
  const { label } = belongingOf(kind);
  return `${metadata.namespace}/${label ? metadata.labels?.[label] : metadata.name}`;
}

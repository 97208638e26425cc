import type { Logger } from '../../base/log.ts';
import type { OperatorApi } from './api.ts';
import { GroupInformer, type GroupKey, type KindObstacle, type OnObjectChange } from './informer.ts';
import { selectionsOf, WATCHED_KINDS, type LiveObject, type ObjectKind } from './objects.ts';

export type KindObstacles = Readonly<Partial<Record<ObjectKind, KindObstacle>>>;

/** The informers of all kinds. Reading from them costs no request, and may give objects that are behind. */
export class ClusterCache {
  private readonly informers: readonly GroupInformer[];

  constructor(api: OperatorApi, namespace: string | undefined, onChange: OnObjectChange, log: Logger) {
    const selections = WATCHED_KINDS.flatMap(selectionsOf);
    this.informers = selections.map((selection) => new GroupInformer(api, selection, namespace, onChange, log));
  }

  async start(): Promise<void> {
    await Promise.all(this.informers.map((informer) => informer.start()));
  }

  /** A group's objects, its RedisGroup included. */
  objectsOf(key: GroupKey): LiveObject[] {
    return this.informers.flatMap((informer) => informer.objectsOf(key));
  }

  obstacles(): KindObstacles {
    return Object.fromEntries(this.informers.map(({ selection, obstacle }) => [selection.kind, obstacle]));
  }

  /** The effect shows in a later call of `obstacles`. */
  retry(kinds: readonly ObjectKind[]): void {
    for (const informer of this.informers) if (kinds.includes(informer.selection.kind)) informer.retry();
  }
}

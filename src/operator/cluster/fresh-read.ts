/** Reads a group's objects from the API server, for a plan whose writes are then made. */
import type { OperatorApi } from './api.ts';
import { selectionsOf, type LiveObject, type ObjectKind, type ObjectName } from './objects.ts';

const LISTED_KINDS: readonly ObjectKind[] = ['Pod', 'PersistentVolumeClaim'];

/** Gives the `cached` objects, with the pods, the claims and those that are `named` read again. */
export async function readAgain(
  api: OperatorApi,
  { metadata: { name: group, namespace } }: LiveObject,
  cached: readonly LiveObject[],
  named: readonly ObjectName[],
): Promise<LiveObject[]> {
  const idOf = (kind: ObjectKind, name: string): string => `${kind}/${name}`;
  const single = named.filter(({ kind }) => kind !== 'RedisGroup' && !LISTED_KINDS.includes(kind));
  const wanted = new Map(single.map((each) => [idOf(each.kind, each.name), each]));

  const objects = cached.filter(
    ({ kind, metadata }) => !LISTED_KINDS.includes(kind) && !wanted.has(idOf(kind, metadata.name)),
  );
  for (const { kind, selector, label } of LISTED_KINDS.flatMap(selectionsOf)) {
    objects.push(...(await api.list({ kind, namespace, selector: `${selector},${label}=${group}` })).items);
  }
  for (const { kind, name } of wanted.values()) {
    const object = await api.get(kind, namespace, name);
    if (object) objects.push(object);
  }
  return objects;
}

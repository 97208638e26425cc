/**
 * Most fields are only copied into an object. Such a field says where it goes, and neither the operator's rendering nor
 * the chart's templates name it.
 */
import type * as z from 'zod';

export type Place =
  | 'everyPod'
  | 'memberPod'
  | 'proxyPod'
  | 'primaryService'
  | 'proxyService'
  | 'agentSettings'
  | 'proxySettings'
  | 'serviceMonitor'
  | 'podMonitor';

/** For each place, the path of the field that each of its keys is copied from. */
export type Copies = Partial<Record<Place, Record<string, string[]>>>;

interface FieldSchema {
  readonly properties?: Readonly<Record<string, FieldSchema>>;
  readonly copyTo?: { readonly place: Place; readonly key: string };
}

/**
 * Marks fields as copied to a place, unless they are empty. With the prefix `backup`, `keep` becomes `backupKeep`, and
 * with none a field keeps its name.
 */
export function copiedTo<Fields extends Record<string, z.ZodType>>(place: Place, fields: Fields, prefix = ''): Fields {
  const marked = Object.entries(fields).map(([name, field]) => {
    const key = prefix ? prefix + name.replace(/^./, (first) => first.toUpperCase()) : name;
    return [name, field.meta({ copyTo: { place, key } })];
  });
  return Object.fromEntries(marked) as Fields;
}

/** Collects the marks of `copiedTo` in a JSON Schema. */
export function copiesIn(schema: object, path: string[] = [], copies: Copies = {}): Copies {
  for (const [name, field] of Object.entries((schema as FieldSchema).properties ?? {})) {
    if (field.copyTo) (copies[field.copyTo.place] ??= {})[field.copyTo.key] = [...path, name];
    else copiesIn(field, [...path, name], copies);
  }
  return copies;
}

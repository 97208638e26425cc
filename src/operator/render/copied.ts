import * as z from 'zod';
import { copiesIn, type Place } from '../resource/places.ts';
import { specSchema, type RedisGroupSpec } from '../resource/spec.ts';

const COPIES = copiesIn(z.toJSONSchema(specSchema, { io: 'input' }));

/** Empty as a Helm template sees it. */
function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0);
}

/** The fields that are copied to these places. A later place wins. */
export function copied(spec: RedisGroupSpec, ...places: Place[]): Record<string, unknown> {
  const entries = places
    .flatMap((place) => Object.entries(COPIES[place] ?? {}))
    .map(([key, path]) => [key, path.reduce<unknown>((parent, name) => Object(parent)[name], spec)] as const);
  return Object.fromEntries(entries.filter(([, value]) => !isEmpty(value)));
}

/** What the proxies' clients did and were told in one round. Times are performance.now(). */
import type { Span } from '../../lab/write-audit.ts';

/** A time during which a client waited for a proxy: for a reply, or for a new connection to be usable. */
export interface ClientWait extends Span {
  readonly proxy: string;
}

export interface ProxiedCommand {
  /** `SADD` adds `id` to a set, `INCR` counts, and `SET` takes a lock in the name of `id`, with `NX`. */
  readonly name: 'SADD' | 'INCR' | 'SET';
  readonly key: string;
  /** No two commands of a round have the same. */
  readonly id: string;
}

/** A write that was sent once. One that got an error was not done, and is not among these. */
export type ProxiedWrite = ProxiedCommand &
  ClientWait &
  ({ readonly outcome: 'answered'; readonly reply: unknown } | { readonly outcome: 'unknown' });

/** Something other than a wait that an application would notice. */
export interface Disturbance {
  readonly proxy: string;
  readonly kind: 'error' | 'closed' | 'cannot-connect';
  readonly detail: string;
}

export interface ProxiedHistory {
  /** In the order in which they ended. */
  readonly writes: ProxiedWrite[];
  readonly waits: ClientWait[];
  readonly disturbances: Disturbance[];
}

export function argumentsOf({ name, key, id }: ProxiedCommand): string[] {
  return { SADD: [key, id], INCR: [key], SET: [key, id, 'NX'] }[name];
}

import type { SentinelEvent } from './events.ts';
import { matchesGlob } from './glob.ts';
import { error, push, several, type SentinelReply } from './reply.ts';

export const MAX_SUBSCRIPTIONS = 64;
const MAX_NAME_BYTES = 128;

/** '' for channels and 'p' for patterns, as in the names of the commands. */
type Kind = '' | 'p';

/** One client's channels and patterns. */
export class SentinelSubscriptions {
  private readonly names = { '': new Set<string>(), p: new Set<string>() };
  private addedAtMs = -Infinity;

  get size(): number {
    return this.names[''].size + this.names.p.size;
  }

  count(kind: Kind): number {
    return this.names[kind].size;
  }

  add(kind: Kind, names: readonly string[]): SentinelReply {
    const held = this.names[kind];
    const added = new Set(names.filter((name) => !held.has(name)));
    if (this.size + added.size > MAX_SUBSCRIPTIONS || names.some((name) => name.length > MAX_NAME_BYTES)) {
      return error(`ERR a client may have ${MAX_SUBSCRIPTIONS} subscriptions of up to ${MAX_NAME_BYTES} bytes each`);
    }
    this.addedAtMs = performance.now();
    return several(
      names.map((name) => {
        held.add(name);
        return push(`${kind}subscribe`, name, this.size);
      }),
    );
  }

  /** With no names, it removes every subscription of that kind. */
  remove(kind: Kind, names: readonly string[]): SentinelReply {
    const held = this.names[kind];
    const leaving = names.length > 0 ? names : [...held];
    if (leaving.length === 0) return push(`${kind}unsubscribe`, null, this.size);
    return several(
      leaving.map((name) => {
        held.delete(name);
        return push(`${kind}unsubscribe`, name, this.size);
      }),
    );
  }

  /** The messages that this client gets for an event, which may be none. */
  deliver({ channel, message, sinceMs = -Infinity }: SentinelEvent): SentinelReply {
    if (this.addedAtMs < sinceMs) return several([]);
    const patterns = [...this.names.p].filter((pattern) => matchesGlob(pattern, channel));
    return several([
      ...(this.names[''].has(channel) ? [push('message', channel, message)] : []),
      ...patterns.map((pattern) => push('pmessage', pattern, channel, message)),
    ]);
  }
}

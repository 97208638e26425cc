import { elementsOf, requestFrame, textOf, type Frame, type Word } from '../protocol/frame.ts';
import { OVERHEAD_BYTES } from '../protocol/framer.ts';
import type { ClientRequest } from './requests.ts';

const CONFIRMATION = /^[*>]3\r\n\$\d+\r\n[ps]?(un)?subscribe\r\n/;
const MESSAGE = /^\*[34]\r\n\$\d\r\n[ps]?message\r\n/;
const START_BYTES = 32;
/** A RESP2 client that caches keys hears on this channel that they have changed. */
const INVALIDATIONS = '__redis__:invalidate';

/** Redis answers with one of these for each channel that a command names. */
export function isSubscriptionReply(reply: Frame): boolean {
  return CONFIRMATION.test(textOf(reply, START_BYTES));
}

export function isPublishedMessage(reply: Frame): boolean {
  return MESSAGE.test(textOf(reply, START_BYTES));
}

/** A connection's channels and patterns, as Redis has confirmed them. */
export class Subscriptions {
  heldBytes = 0;
  /** By the command that subscribes to them. */
  private readonly names = new Map<string, Set<Word>>();

  get hasAny(): boolean {
    return this.heldBytes > 0;
  }

  get hearsInvalidations(): boolean {
    return this.names.get('subscribe')?.has(INVALIDATIONS) ?? false;
  }

  /** How many replies a command gets, unless it fails. Ask before the first of them is noted. */
  repliesTo(request: ClientRequest): number {
    const named = request.words().length - 1;
    return named > 0 ? named : Math.max(1, this.namesOf(request.command.name).size);
  }

  note(reply: Frame): void {
    const [command = '', name = ''] = elementsOf(reply, 2);
    const names = this.namesOf(command);
    const sizeBefore = names.size;
    if (command.includes('unsub')) names.delete(name);
    else names.add(name);
    this.heldBytes += (names.size - sizeBefore) * (name.length + OVERHEAD_BYTES);
  }

  /** The commands that subscribe a new connection to the same, each with one reply. */
  commands(): Frame[] {
    return [...this.names].flatMap(([command, names]) => [...names].map((name) => requestFrame([command, name])));
  }

  private namesOf(command: string): Set<Word> {
    const kind = command.replace('unsub', 'sub');
    const names = this.names.get(kind) ?? new Set();
    this.names.set(kind, names);
    return names;
  }
}

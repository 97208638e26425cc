/** What may go to the primary, and how many replicas must confirm a write. These rules are pure. */
import type { GroupNews, OwnNews } from '../../adapters/formats/proxy-link.ts';
import type { Gate } from '../conversation/verdicts.ts';

export interface GateFacts {
  /** The proxy is connected to the primary that the newest record names, and that answers. */
  readonly isInTouch: boolean;
  /** What that primary's agent says, if it is heard. */
  readonly own: OwnNews | null;
  /** The primary has only lately stopped taking writes, or not begun to, or subscribers are still on their way to it. */
  readonly holdsWrites: boolean;
}

export function gateOf({ isInTouch, own, holdsWrites }: GateFacts): Gate {
  if (!isInTouch) return 'nothing';
  // A stopping primary may stay fenced for many seconds, while its replicas catch up.
  if (own && own.handover !== null) return own.state === 'fenced' ? 'reads' : 'nothing';
  return holdsWrites ? 'reads' : 'everything';
}

/**
 * The n of the barriers' WAIT, given the last. It is below the group's only on the word of a primary that goes on taking
 * writes. One that is fenced or handing over may be replaced by a member that lacks the writes which wait for a barrier.
 * A primary that `isNew` may lack voters only because they were slow to seal, so it waits for them.
 */
export function confirmationsFor(
  last: number,
  group: Pick<GroupNews, 'confirmations'>,
  own: OwnNews | null,
  isNew: boolean,
): number {
  if (!own) return Math.max(last, group.confirmations);
  if (own.state !== 'writable' || own.handover !== null) return Math.max(last, own.confirmations);
  return isNew && own.hasLiveReplica ? Math.max(Math.min(last, 1), own.confirmations) : own.confirmations;
}

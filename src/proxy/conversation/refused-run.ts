import { sizeOf, type Frame } from '../protocol/frame.ts';
import type { KeepLimit } from '../protocol/framer.ts';
import type { ClientRequest } from './requests.ts';
import { hasLeftNoTrace, mayFollowRefusal } from './verdicts.ts';

/**
 * A write that Redis has refused, and the replies to the requests that were sent behind it. The write can be sent again
 * in its place in the order only if none of those has had any effect.
 */
export class RefusedRun {
  readonly replies: Frame[] = [];
  heldBytes = 0;
  /** The request whose reply comes next. */
  private next: ClientRequest | null;

  constructor(
    refused: ClientRequest,
    refusal: Frame,
    private readonly limit: KeepLimit,
  ) {
    this.replies.push(refusal);
    this.next = refused.next;
  }

  /** `complete`: every request has its reply, and all can be sent again. */
  get progress(): 'open' | 'complete' | 'broken' {
    if (!this.next) return 'complete';
    return mayFollowRefusal(this.next) && this.heldBytes <= this.limit.keepBytes ? 'open' : 'broken';
  }

  /** Gives false, and leaves the reply, if its request may have had an effect. */
  take(reply: Frame): boolean {
    if (!this.next || !hasLeftNoTrace(this.next, reply)) return false;
    this.replies.push(reply);
    this.heldBytes += sizeOf(reply);
    this.next = this.next.next;
    return true;
  }
}

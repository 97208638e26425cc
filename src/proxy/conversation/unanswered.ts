import { UNKNOWN_COMMAND } from '../protocol/commands.ts';
import { RequestQueue, type ClientRequest } from './requests.ts';

/** Above this, even counting the requests takes too much memory. */
const MAX_BYTES = 16 * 1024 * 1024;

/**
 * The requests that Redis has been sent and has not answered. Some clients send a whole pipeline before they read any
 * reply. Redis buffers those replies, so the proxy must not stop taking the requests. Beyond the keep limit, it keeps no
 * more of them than it needs to match the replies.
 */
export class Unanswered extends RequestQueue {
  get isFull(): boolean {
    return this.heldBytes > MAX_BYTES;
  }

  add(request: ClientRequest, keepBytes: number): void {
    if (!request.isWhole) request.frame = null;
    if (this.heldBytes <= keepBytes || request.command.isForConnection) return this.push(request);
    request.frame = null;
    const { last } = this;
    if (!last || last.frame) return this.push(request);
    if (last.command !== request.command) last.command = UNKNOWN_COMMAND;
    last.count++;
  }

  /** The first request has its reply. */
  onAnswered(): void {
    if (this.first && --this.first.count === 0) this.shift();
  }
}

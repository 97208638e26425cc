/** The rules for what may be sent, and what may be sent again (X3). They are pure, and change nothing. */
import { SCRIPTS, SUBSCRIPTION_COMMANDS, SYNCS } from '../protocol/commands.ts';
import { isError, textOf, type Frame } from '../protocol/frame.ts';
import type { ClientRequest } from './requests.ts';
import type { Transaction } from './transaction.ts';

/** What may go to the primary now. Whatever may not, waits. */
export type Gate = 'everything' | 'reads' | 'nothing';

/** What a stopping proxy no longer sends, so that it can close connections with nothing under way. */
export type Withheld = 'nothing' | 'jobs' | 'everything';

/** A blocking write, with which a queue's worker waits for a job. */
export function asksForJob({ command }: ClientRequest): boolean {
  return command.blocks && command.effect === 'write';
}

/** After such a request, the proxy only passes bytes on. */
export function endsFraming({ command, part }: ClientRequest): boolean {
  return part === 'raw' || (command.isSpecial && SYNCS.has(command.name));
}

export function passes(gate: Gate, { command }: ClientRequest): boolean {
  return gate === 'everything' || (gate === 'reads' && command.effect === 'read');
}

/**
 * Whether no harm comes of sending requests again that may have run. `open` is the transaction that Redis had confirmed
 * before the first of them. A MULTI that has no reply yet counts for nothing, since it may have been refused.
 */
export function areRepeatable(
  requests: readonly ClientRequest[],
  open: Pick<Transaction, 'isRepeatable'> | null,
): boolean {
  /** Null outside a transaction. */
  let queuedOnlyReads = open ? open.isRepeatable : null;
  for (const { command } of requests) {
    const isRead = command.effect === 'read';
    if (command.name === 'exec' && queuedOnlyReads === false) return false;
    if (command.name === 'exec' || command.name === 'discard' || command.name === 'reset') queuedOnlyReads = null;
    else if (queuedOnlyReads !== null) queuedOnlyReads &&= isRead;
    else if (!isRead) return false;
  }
  return true;
}

const REFUSAL =
  /^-((EXECABORT Transaction discarded because of: )?-?(READONLY|NOREPLICAS) |UNBLOCKED .*instance state changed)/;

/** Whether Redis has surely not run this request, for a reason that a failover or a moment's wait removes. */
export function isRefusal({ command }: ClientRequest, reply: Frame): boolean {
  // Redis does not refuse a command that changes no data, so such a command has made the error itself, as a script can.
  if (!isError(reply) || command.effect === 'other' || SCRIPTS.has(command.name)) return false;
  return REFUSAL.test(textOf(reply, 100));
}

/** Whether a request that follows a refused one is sure to get one reply soon, and has been kept. */
export function mayFollowRefusal({ command, frame, standInReply }: ClientRequest): boolean {
  const waits = command.blocks && command.effect === 'read';
  return frame !== null && standInReply === null && !waits && !SUBSCRIPTION_COMMANDS.has(command.name);
}

/** Whether a request that followed a refused one has left nothing behind, so that it can be sent again with that one. */
export function hasLeftNoTrace(request: ClientRequest, reply: Frame): boolean {
  const { name, effect } = request.command;
  if (effect === 'read' || isRefusal(request, reply)) return true;
  if (name === 'exec') return textOf(reply, 10) === '-EXECABORT';
  return !SCRIPTS.has(name) && textOf(reply, 7) === '+QUEUED';
}

/**
 * Whether a connection can be used on after these requests got an error from the proxy. A failed SELECT or MULTI would
 * change the meaning of the commands that the client has sent after it.
 */
export function canFailAlone({ command, isWhole }: ClientRequest): boolean {
  return isWhole && !command.isForConnection;
}

import { isError, requestFrame, type Frame } from '../protocol/frame.ts';
import type { Batch } from '../protocol/batch.ts';
import { idIn } from '../memory/client-ids.ts';
import type { ConnectionState } from './connection-state.ts';

const CLIENT_ID = requestFrame(['CLIENT', 'ID']);

/** Brings a new connection to Redis into the state of the client's last one. The client sees none of the replies. */
export class Restoration {
  /** The commands that have no reply yet. The last comes first. */
  private readonly unanswered: Frame[];

  constructor(
    private readonly state: ConnectionState,
    out: Batch,
  ) {
    const commands = state.commands(state.clientId ? [CLIENT_ID] : []);
    for (const command of commands) out.add(command);
    this.unanswered = commands.reverse();
  }

  get isDone(): boolean {
    return this.unanswered.length === 0;
  }

  /** Gives false if Redis has not answered as it did the first time, as when a password has changed. */
  take(reply: Frame): boolean {
    const { clientId, transaction } = this.state;
    if (this.unanswered.pop() === CLIENT_ID && clientId) clientId.current = idIn(reply) ?? null;
    const isMeantToFail = this.isDone && transaction?.isAborted === true;
    return isError(reply) === isMeantToFail;
  }
}

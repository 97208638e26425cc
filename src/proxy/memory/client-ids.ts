import { textOf, type Frame, type Word } from '../protocol/frame.ts';

/** The id that a client was told for its connection, and the id that its connection has now. */
export interface ClientId {
  readonly told: Word;
  /** Null while it has no connection to Redis. */
  current: Word | null;
}

/** The id in a reply to CLIENT ID. */
export function idIn(reply: Frame): Word | undefined {
  return /^:(\d+)/.exec(textOf(reply, 24))?.[1];
}

/** No connection has this id. */
const NOBODY = String(Number.MAX_SAFE_INTEGER);

/** After a move, an id that a client remembers may be a stranger's. CLIENT UNBLOCK and CLIENT KILL get the new one. */
export class ClientIds {
  private readonly byTold = new Map<Word, ClientId>();

  add(told: Word): ClientId {
    const id = { told, current: told };
    this.byTold.set(told, id);
    return id;
  }

  remove(id: ClientId): void {
    if (this.byTold.get(id.told) === id) this.byTold.delete(id.told);
  }

  /** Null if the command names no id that has changed. */
  translate(words: readonly Word[]): Word[] | null {
    const isUnblock = words[1]?.toLowerCase() === 'unblock';
    const index = isUnblock ? 2 : words.findIndex((word, at) => at % 2 === 0 && word.toLowerCase() === 'id') + 1;
    const id = this.byTold.get(words[index] ?? '');
    return id && id.current !== id.told ? words.with(index, id.current ?? NOBODY) : null;
  }
}

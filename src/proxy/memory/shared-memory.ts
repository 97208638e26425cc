import { SCANS } from '../protocol/commands.ts';
import { elementsOf, isError, requestFrame, textOf, type Frame, type Word } from '../protocol/frame.ts';
import { ClientIds } from './client-ids.ts';
import { Cursors } from './cursors.ts';
import { Scripts } from './scripts.ts';

interface Asked {
  readonly command: { readonly name: string };
  words(count?: number): Word[];
}

/** What clients take for granted of the server as a whole, and a new primary does not know. */
export class SharedMemory {
  readonly scripts = new Scripts();
  readonly cursors = new Cursors();
  readonly clientIds = new ClientIds();

  onReply(request: Asked, reply: Frame, connection: object): void {
    const { name } = request.command;
    if (name === 'evalsha' || name === 'evalsha_ro') return this.scripts.noteUse(request.words(2)[1] ?? '');
    // Redis keeps a script that fails as it runs. A client that may not run scripts must not get one loaded.
    const isScript = name === 'eval' || name === 'eval_ro';
    if (isError(reply) && !(isScript && textOf(reply, 1000).includes('@user_script'))) return;
    const body = isScript ? request.words(2)[1] : name === 'script|load' ? request.words(3)[2] : undefined;
    if (body !== undefined) this.scripts.add(body);
    else if (name === 'script|flush') this.scripts.clear();
    else if (SCANS.has(name)) this.cursors.onScanned(request.words(3), elementsOf(reply, 1)[0] ?? '0', connection);
  }

  /** The request as the present primary must get it, if that differs. */
  translate(request: Asked, connection: object): Frame | null {
    const { name } = request.command;
    let words: Word[] | null = null;
    if (SCANS.has(name)) words = this.cursors.restartIfStale(request.words(), connection);
    else if (name === 'client|kill' || name === 'client|unblock') words = this.clientIds.translate(request.words());
    return words && requestFrame(words);
  }
}

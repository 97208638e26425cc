import { UNKNOWN_COMMAND, type CommandTable } from '../protocol/commands.ts';
import type { Frame } from '../protocol/frame.ts';
import { Framer, type Allocate, type KeepLimit, type Part } from '../protocol/framer.ts';
import { RequestScanner } from '../protocol/scanners.ts';
import { ClientRequest } from './requests.ts';
import { endsFraming } from './verdicts.ts';

/**
 * Turns a client's bytes into requests. From the first request of which it cannot say how many replies Redis will give,
 * all that follows is `raw`.
 */
export class RequestReader {
  private readonly framer: Framer;
  private nowMs = 0;
  private hasAskedToMonitor = false;
  private isAfterClientReply = false;

  constructor(
    private readonly around: { readonly commands: CommandTable; readonly limit: KeepLimit },
    private readonly onRequest: (request: ClientRequest) => void,
    allocate?: Allocate,
  ) {
    this.framer = new Framer(new RequestScanner(), around.limit, (frame, part) => this.onFrame(frame, part), allocate);
  }

  get heldBytes(): number {
    return this.framer.heldBytes;
  }

  push(chunk: Buffer, nowMs: number): void {
    this.nowMs = nowMs;
    this.framer.push(chunk);
  }

  /** For a request that came before any primary had told of its commands. */
  lookUpAgain(request: ClientRequest): void {
    if (request.command !== UNKNOWN_COMMAND || !request.frame || !request.isStart) return;
    const command = this.around.commands.commandOf(request.frame, request.isWhole);
    if (typeof command === 'object') request.command = command;
  }

  private onFrame(frame: Frame, part: Part): void {
    const isStart = part === 'whole' || part === 'first';
    const command = isStart ? this.around.commands.commandOf(frame, part === 'whole') : UNKNOWN_COMMAND;
    // An empty request has no effect, except that it uses up a CLIENT REPLY SKIP.
    if (command === 'empty' && !this.isAfterClientReply) return;
    let request = typeof command === 'object' ? new ClientRequest(command, frame, part, this.nowMs) : null;
    if (!request || (request.command.isSpecial && this.cannotBeFollowed(request))) {
      request = new ClientRequest(UNKNOWN_COMMAND, frame, 'raw', this.nowMs);
    }
    const { name } = request.command;
    this.isAfterClientReply = name === 'client|reply';
    this.hasAskedToMonitor ||= name === 'monitor';
    this.onRequest(request);
    if (endsFraming(request)) this.framer.stopFraming();
  }

  /**
   * Redis answers neither a replica's ACK nor a MONITOR from a connection that is one already. What it makes of an odd
   * CLIENT REPLY depends on its release.
   */
  private cannotBeFollowed(request: ClientRequest): boolean {
    const { name, isForConnection } = request.command;
    if (isForConnection && !request.isWhole) return true;
    if (name === 'client|reply') return request.isOddlyWritten;
    if (name === 'monitor') return this.hasAskedToMonitor;
    return name === 'replconf' && request.words().some((word) => /ack$/i.test(word));
  }
}

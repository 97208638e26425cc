import type { ClientId } from '../memory/client-ids.ts';
import { CONNECTION_SETTINGS } from '../protocol/commands.ts';
import { copyOf, isError, isNull, requestFrame, sizeOf, textOf, type Frame, type Word } from '../protocol/frame.ts';
import { OVERHEAD_BYTES, type KeepLimit } from '../protocol/framer.ts';
import type { ClientRequest } from './requests.ts';
import { isPublishedMessage, isSubscriptionReply, Subscriptions } from './subscriptions.ts';
import { Transaction } from './transaction.ts';

const PUSH = 0x3e;
const MONITOR_LINE = /^\+\d/;

/**
 * What Redis remembers about one client's connection, so that a new connection can be brought to the same state. It
 * changes only by Redis's replies: a command that failed leaves no trace.
 */
export class ConnectionState {
  protocol: 2 | 3 = 2;
  /** Redis is always left at `on`, and the proxy drops the replies, so that it knows what has run. */
  replyMode: 'on' | 'off' | 'skip' = 'on';
  /** The client has, at some time, asked for OFF or SKIP. It is set when that is sent, and so before `replyMode`. */
  hasHiddenReplies = false;
  transaction: Transaction | null = null;
  /** `lost`: the keys were watched on an earlier connection, so the next EXEC must fail. */
  watch: 'none' | 'held' | 'lost' = 'none';
  /** `redirected`: another connection hears of changes, and is named by an id that no other Redis knows. */
  tracking: 'off' | 'on' | 'redirected' = 'off';
  subscriptions: Subscriptions | null = null;
  /** Set once the client has asked for its id. */
  clientId: ClientId | null = null;
  private isMonitor = false;
  hasQuit = false;
  /** The CLIENT CACHING that applies to the next command. */
  private caching: Frame | null = null;
  /** The last command that succeeded for each setting, oldest first. One may hold a password. */
  private readonly settings = new Map<string, Frame>();
  private settingsBytes = 0;

  constructor(private readonly limit: KeepLimit) {}

  get isListening(): boolean {
    return this.isMonitor || this.subscriptions?.hasAny === true;
  }

  /** False where Redis would only queue a command, or refuse it to a subscriber. */
  get runsAnyCommand(): boolean {
    return !this.transaction && !(this.protocol === 2 && this.subscriptions?.hasAny);
  }

  get canMove(): boolean {
    const { transaction } = this;
    if (transaction && !transaction.isKept && !transaction.isAborted) return false;
    return !this.hasQuit && this.tracking !== 'redirected' && !this.subscriptions?.hearsInvalidations;
  }

  get heldBytes(): number {
    return this.settingsBytes + (this.transaction?.heldBytes ?? 0) + (this.subscriptions?.heldBytes ?? 0);
  }

  /** Whether Redis sent this frame of its own accord, and not in answer to a request. */
  isUnasked(reply: Frame): boolean {
    if (reply.chunk[reply.start] === PUSH) return !isSubscriptionReply(reply);
    if (this.isMonitor && MONITOR_LINE.test(textOf(reply, 2))) return true;
    return this.protocol === 2 && this.subscriptions?.hasAny === true && isPublishedMessage(reply);
  }

  /** Notes what a reply has changed, and gives whether the client wants to see it. */
  onReply(request: ClientRequest, reply: Frame): 'shown' | 'dropped' {
    const { replyMode, transaction } = this;
    const { name, isForConnection } = request.command;
    if (replyMode === 'skip') this.replyMode = 'on';
    if (transaction || isForConnection) this.follow(request, reply);
    if (this.caching && !this.transaction && !name.startsWith('client')) this.caching = null;
    // RESET turns the replies on, but not in time for its own if that is being skipped.
    const setsMode = name === 'client|reply' ? !transaction : name === 'reset' && replyMode !== 'skip';
    return (setsMode && !isError(reply) ? this.replyMode : replyMode) === 'on' ? 'shown' : 'dropped';
  }

  private follow(request: ClientRequest, reply: Frame): void {
    const { transaction } = this;
    const { name } = request.command;
    if (!transaction) return isError(reply) ? this.onFailure(name, reply) : this.onSuccess(request);
    if (name === 'exec' && !isError(reply)) {
      const hasRun = !isNull(reply) && !request.standInReply;
      if (hasRun) for (const queued of transaction.settingsMade(reply)) this.onSuccess(queued);
      this.endTransaction();
    } else if (textOf(reply, 7) === '+QUEUED') {
      transaction.onQueued(request);
    } else if (!isError(reply)) {
      this.onSuccess(request);
    } else if (name === 'exec') {
      this.endTransaction();
    } else if (!/^-ERR (MULTI calls can not|WATCH inside MULTI)/.test(textOf(reply, 32))) {
      transaction.isAborted = true;
    }
  }

  /** The commands that bring a new connection to this state, each with one reply. `extra` goes where any command may. */
  commands(extra: readonly Frame[]): Frame[] {
    const login = this.settings.get('auth');
    return [
      ...(login ? [login] : []),
      ...[...this.settings].flatMap(([setting, frame]) => (setting === 'auth' ? [] : [frame])),
      ...extra,
      ...(this.isMonitor ? [requestFrame(['MONITOR'])] : []),
      ...(this.subscriptions?.commands() ?? []),
      ...(this.caching ? [this.caching] : []),
      ...(this.transaction?.commands() ?? []),
    ];
  }

  /** An EXEC that Redis refuses outright drops the watched keys too, even with no transaction open. */
  private onFailure(name: string, reply: Frame): void {
    if (name === 'exec' && textOf(reply, 10) === '-EXECABORT') this.endTransaction();
  }

  private onSuccess(request: ClientRequest): void {
    const { command, frame } = request;
    if (!command.isForConnection || !frame) return;
    if (CONNECTION_SETTINGS.has(command.name)) return this.onSetting(command.name, frame, request.words());
    switch (command.name) {
      case 'hello':
        return this.onHello(request.words());
      case 'multi':
        this.transaction = new Transaction(this.limit);
        return;
      case 'discard':
        return this.endTransaction();
      case 'watch':
        if (this.watch === 'none') this.watch = 'held';
        return;
      case 'unwatch':
        this.watch = 'none';
        return;
      case 'client|caching':
        this.caching = copyOf(frame);
        return;
      case 'client|reply': {
        const mode = request.words()[2]?.toLowerCase();
        // SKIP changes nothing while replies are off. A mode that was queued may be none of the three.
        if (mode === 'on' || mode === 'off' || (mode === 'skip' && this.replyMode !== 'off')) this.replyMode = mode;
        return;
      }
      case 'monitor':
        this.isMonitor = true;
        return;
      case 'quit':
        this.hasQuit = true;
        return;
      case 'reset':
        return this.reset();
    }
  }

  private onSetting(name: string, frame: Frame, words: readonly Word[]): void {
    const [, , first = ''] = words.map((word) => word.toLowerCase());
    if (name === 'client|tracking') return this.onTracking(first === 'on', frame, words);
    const setting = name === 'client|setinfo' ? `${name} ${first}` : name === 'readwrite' ? 'readonly' : name;
    this.remember(setting, frame);
  }

  /** A second CLIENT TRACKING ON adds its prefixes to those of the first, so it is kept beside that. */
  private onTracking(isOn: boolean, frame: Frame, words: readonly Word[]): void {
    const isRedirected = words.some((word) => word.toLowerCase() === 'redirect');
    this.tracking = !isOn ? 'off' : isRedirected ? 'redirected' : 'on';
    if (!isOn) this.caching = null;
    if (isOn && !isRedirected) return this.remember(`tracking ${words.join(' ')}`, frame);
    for (const setting of this.settings.keys()) if (setting.startsWith('tracking ')) this.forget(setting);
  }

  /** HELLO may also log in and set a name, and each of those can be changed by itself later. */
  private onHello([, protocol, ...options]: readonly Word[]): void {
    if (protocol === undefined) return;
    while (options.length > 0) {
      const isLogin = options.shift()?.toLowerCase() === 'auth';
      if (isLogin) this.remember('auth', requestFrame(['AUTH', ...options.splice(0, 2)]));
      else this.remember('client|setname', requestFrame(['HELLO', protocol, 'SETNAME', ...options.splice(0, 1)]));
    }
    this.protocol = protocol === '3' ? 3 : 2;
    this.remember('hello', requestFrame(['HELLO', protocol]));
  }

  private remember(setting: string, frame: Frame): void {
    this.forget(setting);
    this.settings.set(setting, copyOf(frame));
    this.settingsBytes += sizeOf(frame) + OVERHEAD_BYTES;
  }

  private forget(setting: string): void {
    const frame = this.settings.get(setting);
    if (frame) this.settingsBytes -= sizeOf(frame) + OVERHEAD_BYTES;
    this.settings.delete(setting);
  }

  private endTransaction(): void {
    this.transaction = null;
    this.watch = 'none';
  }

  private reset(): void {
    this.endTransaction();
    this.settings.clear();
    this.settingsBytes = 0;
    this.protocol = 2;
    this.replyMode = 'on';
    this.tracking = 'off';
    this.subscriptions = null;
    this.isMonitor = false;
  }
}

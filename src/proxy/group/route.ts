import type { GroupNews } from '../../adapters/formats/proxy-link.ts';
import type { ProxyControl } from '../../adapters/redis/proxy-control.ts';
import { formatAddress } from '../../base/address.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';
import type { Gate } from '../conversation/verdicts.ts';
import type { BarrierTarget } from './barrier.ts';
import { GroupView, isSamePrimary } from './group-view.ts';
import { Primary, type RedisAddress } from './primary.ts';

/** `handover`: the new primary has every write of the last one. */
export type MoveKind = 'handover' | 'failure';

export interface RouteOptions {
  readonly settings: Pick<Settings, 'group' | 'proxyDurable' | 'proxyMaxWaitMs' | 'failureTimeoutMs'>;
  readonly keyring: Pick<Keyring, 'current'>;
  readonly prepare: (control: ProxyControl) => Promise<void>;
  /** Every connection to the last primary must be left. Writes wait for the promise, if one is given. */
  readonly onMove: (kind: MoveKind, to: Primary) => Promise<void> | null;
  /** Nothing has passed the gate for the longest wait, so no reply is awaited any more. */
  readonly onGivingUp: () => void;
  readonly onHandoverCalledOff: () => void;
  /** The gate or the number of confirmations may have changed. */
  readonly onChange: () => void;
}

/** Where clients' commands go, and which of them may go now. */
export class Route implements BarrierTarget {
  gate: Gate = 'nothing';
  /** The n of each barrier's WAIT. With 0, writes are answered unconfirmed. */
  confirmations = 0;
  /** Since when nothing passes the gate. Null while something does. */
  closedSinceMs: number | null = performance.now();
  /** When the primary was last known to be silent. */
  silentAtMs = -Infinity;
  /** The current primary's agent has announced a handover, and has not called it off. */
  isHandingOver = false;
  readonly view = new GroupView();
  /** The primary to which sessions are connected, or last were. */
  current: Primary | null = null;
  /** The primary that the newest record names. It becomes the current one once the proxy has reached it. */
  private wanted: Primary | null = null;
  /** Since when the current primary has not been known to take writes. */
  private unwritableSinceMs: number | null = null;
  /** A new primary is taken to be fenced until then, unless its agent says that it takes writes. */
  private promotedByMs = -Infinity;
  private awaitsListeners = false;
  private hasGivenUp = false;

  constructor(private readonly options: RouteOptions) {}

  get address(): RedisAddress | null {
    return this.current?.address ?? null;
  }

  get timeoutMs(): number {
    return this.view.news?.timeoutMs ?? this.options.settings.failureTimeoutMs;
  }

  get maxWaitMs(): number {
    return this.options.settings.proxyMaxWaitMs ?? 5 * this.timeoutMs;
  }

  get confirmsWrites(): boolean {
    return this.options.settings.proxyDurable && this.confirmations > 0;
  }

  /** The proxy should confirm writes, and cannot, because the group has other members but no voter. */
  get isUnconfirmed(): boolean {
    const hasReplicas = (this.view.news?.confirmations ?? 0) > 0;
    return this.options.settings.proxyDurable && this.gate !== 'nothing' && this.confirmations === 0 && hasReplicas;
  }

  onNews(heard: readonly GroupNews[]): void {
    const { view, current, wanted } = this;
    view.update(heard, performance.now());
    if (!isSamePrimary(view.news, electedOf(wanted))) {
      if (wanted !== current) wanted?.stop();
      this.wanted = isSamePrimary(view.news, electedOf(current)) ? current : this.newPrimary();
    }
    this.wanted?.wake();
    this.update();
  }

  /** Call it now and then too, since some of what it decides depends on the time. */
  update(): void {
    const nowMs = performance.now();
    const before = [this.gate, this.confirmations, this.isHandingOver, this.current?.control, this.hasGivenUp];
    if (this.wanted?.control && this.wanted !== this.current) this.moveTo(this.wanted, nowMs);
    if (this.current && this.current === this.wanted) this.followOwnNews(nowMs);
    this.gate = this.gateAt(nowMs);
    const silentSinceMs = this.current?.silentSinceMs ?? null;
    if (silentSinceMs !== null) this.silentAtMs = nowMs;
    this.closedSinceMs = this.gate === 'nothing' ? (this.closedSinceMs ?? silentSinceMs ?? nowMs) : null;

    const isOverdue = nowMs - (this.closedSinceMs ?? nowMs) > this.maxWaitMs;
    if (isOverdue && !this.hasGivenUp) this.options.onGivingUp();
    this.hasGivenUp = isOverdue;
    const after = [this.gate, this.confirmations, this.isHandingOver, this.current?.control, this.hasGivenUp];
    if (after.some((value, index) => value !== before[index])) this.options.onChange();
  }

  async confirm(): Promise<boolean | null> {
    return this.confirmations === 0 ? true : (this.current?.confirm(this.confirmations) ?? null);
  }

  /** Whether the current Redis has left the proxy's own connections open. */
  async isRedisStillThere(): Promise<boolean> {
    return this.current?.isStillThere() ?? false;
  }

  /** A refusal that lasts is passed on, since Redis's own error names the cause. */
  isWorthRetrying(arrivedAtMs: number): boolean {
    const sinceMs = Math.min(arrivedAtMs, this.unwritableSinceMs ?? Infinity);
    return !this.view.news?.standby && performance.now() - sinceMs < this.maxWaitMs / 2;
  }

  /** One line, for a client's error and for the log. */
  whyClosed(): string {
    const { view, wanted } = this;
    const group = `The group ${this.options.settings.group}`;
    if (!view.news) return `${group} is not known yet: the proxy has heard from none of its agents.`;
    if (!wanted) return `${group} has no primary: ${view.news.reason.replace(/\s+/g, ' ').replace(/\.$/, '')}.`;
    const { name, host, port } = wanted.options.news;
    const primary = `${group} has the primary ${name} at ${formatAddress(host, port)}`;
    if (!wanted.control)
      return `${primary}, which the proxy cannot use: ${wanted.failure.replace(/\s+/g, ' ').replace(/\.$/, '')}.`;
    if (wanted.silentSinceMs !== null) return `${primary}, which does not answer.`;
    return `${primary}, which ${this.isHandingOver ? 'is still handing over' : 'takes no new connection or no write'}.`;
  }

  stop(): void {
    this.current?.stop();
    this.wanted?.stop();
  }

  private newPrimary(): Primary | null {
    const { news } = this.view;
    if (!news?.primary) return null;
    const { keyring, prepare } = this.options;
    const { primary, groupId, timeoutMs } = news;
    return new Primary({ news: primary, groupId, timeoutMs, keyring, prepare, onChange: () => this.update() });
  }

  private moveTo(next: Primary, nowMs: number): void {
    const last = this.current;
    const isNextInLine =
      last?.options.groupId === next.options.groupId && last.options.news.epoch === next.options.news.handedOverBy;
    const listeners = this.options.onMove(this.isHandingOver && isNextInLine ? 'handover' : 'failure', next);
    last?.stop();
    this.current = next;
    this.isHandingOver = false;
    this.unwritableSinceMs = null;
    this.promotedByMs = nowMs + this.timeoutMs;
    this.awaitsListeners = listeners !== null;
    void listeners?.then(() => {
      this.awaitsListeners = false;
      this.update();
    });
  }

  /** The primary's agent may be dead beside a healthy Redis. Then the proxy assumes the usual, and Redis has the last word. */
  private followOwnNews(nowMs: number): void {
    const { news, own } = this.view;
    this.confirmations = own?.confirmations ?? news?.confirmations ?? 0;

    const wasHandingOver = this.isHandingOver;
    this.isHandingOver = own !== null && own.handover !== null;
    if (wasHandingOver && !this.isHandingOver) this.options.onHandoverCalledOff();

    if (own?.state === 'writable') this.promotedByMs = -Infinity;
    const isFenced = !news?.standby && (own?.state === 'fenced' || nowMs < this.promotedByMs);
    this.unwritableSinceMs = isFenced ? (this.unwritableSinceMs ?? nowMs) : null;
  }

  private gateAt(nowMs: number): Gate {
    const { current } = this;
    if (!current?.control || current !== this.wanted || current.silentSinceMs !== null) return 'nothing';
    // A stopping primary may stay fenced for many seconds, while its replicas catch up.
    if (this.isHandingOver) return this.view.own?.state === 'fenced' ? 'reads' : 'nothing';
    const holdsWrites = nowMs - (this.unwritableSinceMs ?? -Infinity) < this.maxWaitMs;
    return holdsWrites || this.awaitsListeners ? 'reads' : 'everything';
  }
}

function electedOf(primary: Primary | null): Pick<GroupNews, 'groupId' | 'primary'> | null {
  return primary && { groupId: primary.options.groupId, primary: primary.options.news };
}

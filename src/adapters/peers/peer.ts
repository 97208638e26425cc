import { sameAgent, type AgentAddress } from '../../core/model/record.ts';
import type { Report } from '../../core/model/report.ts';
import { parseReport, serializeReport } from '../formats/report.ts';
import { PeerError, type Channel } from './channel.ts';
import type { PeerContext } from './context.ts';
import { Dialer } from './dialer.ts';
import type { PeerConnection } from './handshake.ts';

interface Link {
  readonly channel: Channel;
  readonly dialed: boolean;
  readonly secret: string;
  /**
   * Silence is counted in ticks rather than time, so that a stall of this agent does not count as the peer's silence.
   */
  silentTicks: number;
}

export const TICKS_PER_TIMEOUT = 2;
const PING_AFTER_TICKS = 2;
const CLOSE_AFTER_TICKS = 3;

/**
 * The links to one other member: at most one that each side dialed. Each link carries messages both ways. Reports go
 * over the newest, since a peer dials only when it has lost the older one.
 *
 * Several agents may use the member's name. The member is the one that answers at the address in the record, and no
 * other agent can replace its links.
 */
export class Peer {
  private links: Link[] = [];
  /** The member's address in the record. */
  private listedAddress: AgentAddress | null = null;
  /** The address of the agent at the other end of the links, if it has given one or has been dialled. */
  private linkedAddress: AgentAddress | null = null;
  private dialer: Dialer | null = null;
  private incarnation: string | null = null;
  private lastSeq = -1;

  constructor(
    private readonly name: string,
    private readonly context: PeerContext,
  ) {}

  /** Whether the peer is neither listed in the record nor connected. */
  get isIdle(): boolean {
    return this.listedAddress === null && this.links.length === 0;
  }

  /** Null stops the dialing, and the links stay until they fall silent. */
  setListedAddress(listedAddress: AgentAddress | null): void {
    if (listedAddress?.host === this.listedAddress?.host && listedAddress?.httpPort === this.listedAddress?.httpPort)
      return;
    this.listedAddress = listedAddress;
    if (this.isElsewhere(this.linkedAddress)) for (const link of this.links) link.channel.close();
    this.dialer?.stop();
    this.dialer = listedAddress && this.newDialer(listedAddress);
    // The name is resolved even if the peer does all the dialing, since a probe of its Redis needs the address at once.
    if (listedAddress) void this.context.resolver.resolve(listedAddress.host);
    this.dialIfNeeded();
  }

  /** Dials at once, unless there is a link whose other end has a known address. */
  dialIfNeeded(): void {
    this.dialer?.wake();
  }

  send(seq: number, report: Report): void {
    this.links.at(-1)?.channel.send({ kind: 'report', seq, report: serializeReport(report) });
  }

  addLink({ channel, peer, secret }: PeerConnection, dialed: boolean): void {
    const restarted = peer.incarnation !== this.incarnation;
    const address = dialed ? this.listedAddress : (peer.address ?? null);
    // A new incarnation that dials in is refused while the old one has links, as it may be a namesake. If the old agent
    // has really ended, its links close by themselves, at the latest when the next report is sent.
    if (this.isElsewhere(address) || (!dialed && restarted && this.links.length > 0)) return channel.close();
    if (restarted) [this.lastSeq, this.linkedAddress] = [-1, null];
    this.incarnation = peer.incarnation;
    this.linkedAddress = address ?? this.linkedAddress;

    const link: Link = { channel, dialed, secret, silentTicks: 0 };
    const replaced = this.links.filter((old) => restarted || old.dialed === dialed);
    this.links.push(link);
    for (const old of replaced) old.channel.close();
    this.context.observe({ kind: 'peerConnected', name: this.name });
    channel.listen({
      onMessage: (message) => this.receive(link, message),
      onClose: (error) => this.onLinkClosed(link, error),
    });
    if (!this.linkedAddress) this.dialIfNeeded();
  }

  /** Pings a quiet link. Closes one that stays silent or whose secret has been retired, which leads to a new dial. */
  tick(): void {
    const { secrets } = this.context.self.keyring.current;
    for (const link of this.links) {
      link.silentTicks++;
      if (link.silentTicks >= CLOSE_AFTER_TICKS || !secrets.includes(link.secret)) link.channel.close();
      else if (link.silentTicks === PING_AFTER_TICKS) link.channel.send({ kind: 'ping' });
    }
  }

  close(): void {
    this.setListedAddress(null);
    for (const link of this.links) link.channel.close();
  }

  private isElsewhere(address: AgentAddress | null): boolean {
    return address !== null && this.listedAddress !== null && !sameAgent(address, this.listedAddress);
  }

  /** A message of an unknown kind is ignored, since a later release may add kinds. */
  private receive(link: Link, message: unknown): void {
    link.silentTicks = 0;
    this.dialer?.onMessage();
    const { kind, seq, report: sent } = message as { kind?: unknown; seq?: unknown; report?: unknown };
    if (kind === 'ping') link.channel.send({ kind: 'pong' });
    if (kind !== 'report') return;

    const report = parseReport(sent);
    if (report.name !== this.name) throw new Error(`it sent a report in the name of ${report.name}`);
    // A report on one link can overtake an older one on the other.
    if (typeof seq !== 'number' || seq <= this.lastSeq) return;
    this.lastSeq = seq;
    this.context.observe({ kind: 'report', report, from: this.linkedAddress });
  }

  private onLinkClosed(link: Link, error: Error): void {
    const wasInUse = link === this.links.at(-1);
    this.links = this.links.filter((other) => other !== link);
    if (error instanceof PeerError) this.context.warn(`Closed the link to ${this.name}: ${error.message}.`);
    if (this.links.length === 0) this.dialer?.onLastLinkClosed(error);
    else if (wasInUse) this.context.observe({ kind: 'peerConnected', name: this.name });
  }

  private newDialer(address: AgentAddress): Dialer {
    const needsLink = (): boolean => this.links.length === 0 || !this.linkedAddress;
    const onConnect = (connection: PeerConnection): void => this.addLink(connection, true);
    return new Dialer({ name: this.name, address, needsLink, onConnect }, this.context);
  }
}

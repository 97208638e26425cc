import type { Observation } from '../../core/io.ts';
import { sameAgent, type AgentAddress } from '../../core/model/record.ts';
import type { Report } from '../../core/model/report.ts';
import { parseReport, serializeReport } from '../formats/report.ts';
import { PeerError, type Channel } from './channel.ts';
import { dial, type Greeted, type Identity } from './handshake.ts';
import type { DnsCache } from '../../base/dns-cache.ts';

export type PeerObservation = Extract<Observation, { kind: 'report' | 'peerConnected' }>;

export interface PeerContext {
  readonly self: Identity;
  readonly resolver: DnsCache;
  readonly timeoutMs: () => number;
  readonly observe: (observation: PeerObservation) => void;
  readonly warn: (message: string) => void;
}

interface Link {
  readonly channel: Channel;
  readonly dialed: boolean;
  readonly secret: string;
  /** Counted in ticks rather than time, so that a stall of this agent is not held against the peer. */
  silentTicks: number;
}

export const TICKS_PER_TIMEOUT = 2;
const PING_AFTER_TICKS = 2;
const CLOSE_AFTER_TICKS = 3;
const MIN_DIAL_TIMEOUT_MS = 500;

/**
 * The links to one other member: at most one that each side dialed. Either serves both ways, and the newest is used,
 * since a peer dials only when it has lost the older one.
 *
 * Several agents may go by the member's name. The one that answers at the listed address is the member, and no other
 * takes its links.
 */
export class Peer {
  private links: Link[] = [];
  /** The listed address, which is dialled. */
  private endpoint: AgentAddress | null = null;
  /** The address of the agent at the other end of the links, if it has given one or has been dialled. */
  private address: AgentAddress | null = null;
  private dialing: AbortController | null = null;
  private retry: NodeJS.Timeout | undefined;
  private failures = 0;
  private incarnation: string | null = null;
  private lastSeq = -1;

  constructor(
    private readonly name: string,
    private readonly context: PeerContext,
  ) {}

  /** Neither a member to dial nor connected. */
  get idle(): boolean {
    return this.endpoint === null && this.links.length === 0;
  }

  /** Null stops the dialing, and the links stay until they fall silent. */
  moveTo(endpoint: AgentAddress | null): void {
    if (endpoint?.host === this.endpoint?.host && endpoint?.httpPort === this.endpoint?.httpPort) return;
    this.endpoint = endpoint;
    if (this.isElsewhere(this.address)) for (const link of this.links) link.channel.close();
    this.stopDialing();
    this.failures = 0;
    // A probe needs the address at once, even if the peer did all the dialing.
    if (endpoint) void this.context.resolver.resolve(endpoint.host);
    void this.connect();
  }

  send(seq: number, report: Report): void {
    this.links.at(-1)?.channel.send({ kind: 'report', seq, report: serializeReport(report) });
  }

  adopt({ channel, peer, secret }: Greeted, dialed: boolean): void {
    const restarted = peer.incarnation !== this.incarnation;
    const address = dialed ? this.endpoint : (peer.address ?? null);
    // The links of an agent that has ended close by themselves, at the latest with the next report.
    if (this.isElsewhere(address) || (!dialed && restarted && this.links.length > 0)) return channel.close();
    if (restarted) [this.lastSeq, this.address] = [-1, null];
    this.incarnation = peer.incarnation;
    this.address = address ?? this.address;

    const link: Link = { channel, dialed, secret, silentTicks: 0 };
    const replaced = this.links.filter((old) => restarted || old.dialed === dialed);
    this.links.push(link);
    for (const old of replaced) old.channel.close();
    this.context.observe({ kind: 'peerConnected', name: this.name });
    channel.listen({
      onMessage: (message) => this.receive(link, message),
      onClose: (error) => this.lose(link, error),
    });
    if (!this.address) void this.connect();
  }

  /** A link also ends with the secret that it was made with. It is dialled again at once. */
  tick(): void {
    const { secrets } = this.context.self.keyring.current;
    for (const link of this.links) {
      link.silentTicks++;
      if (link.silentTicks >= CLOSE_AFTER_TICKS || !secrets.includes(link.secret)) link.channel.close();
      else if (link.silentTicks === PING_AFTER_TICKS) link.channel.send({ kind: 'ping' });
    }
  }

  close(): void {
    this.moveTo(null);
    for (const link of this.links) link.channel.close();
  }

  private isElsewhere(address: AgentAddress | null): boolean {
    return address !== null && this.endpoint !== null && !sameAgent(address, this.endpoint);
  }

  /** Kinds that a later release may add are passed over. */
  private receive(link: Link, message: unknown): void {
    link.silentTicks = 0;
    this.failures = 0;
    const { kind, seq, report: sent } = message as { kind?: unknown; seq?: unknown; report?: unknown };
    if (kind === 'ping') link.channel.send({ kind: 'pong' });
    if (kind !== 'report') return;

    const report = parseReport(sent);
    if (report.name !== this.name) throw new Error(`it sent a report in the name of ${report.name}`);
    // A report on one link can overtake an older one on the other.
    if (typeof seq !== 'number' || seq <= this.lastSeq) return;
    this.lastSeq = seq;
    this.context.observe({ kind: 'report', report, from: this.address });
  }

  private lose(link: Link, error: Error): void {
    const wasInUse = link === this.links.at(-1);
    this.links = this.links.filter((other) => other !== link);
    if (error instanceof PeerError) this.context.warn(`Closed the link to ${this.name}: ${error.message}.`);
    if (this.links.length === 0) this.redial(error);
    else if (wasInUse) this.context.observe({ kind: 'peerConnected', name: this.name });
  }

  private redial(error: unknown): void {
    const longestMs = this.context.timeoutMs() / 2;
    const delayMs = error instanceof PeerError ? longestMs : Math.min(longestMs, 5 * 2 ** this.failures);
    this.failures++;
    clearTimeout(this.retry);
    if (this.endpoint) this.retry = setTimeout(() => void this.connect(), delayMs);
  }

  private async connect(): Promise<void> {
    const { endpoint, failures } = this;
    if (!endpoint || this.dialing || (this.links.length > 0 && this.address)) return;
    const { self, resolver } = this.context;
    const dialing = (this.dialing = new AbortController());
    let timer: NodeJS.Timeout | undefined;
    try {
      const addresses = await resolver.resolve(endpoint.host);
      const host = addresses[failures % addresses.length];
      if (host === undefined) throw new PeerError(`the name ${endpoint.host} does not resolve`);
      timer = setTimeout(() => dialing.abort(), Math.max(MIN_DIAL_TIMEOUT_MS, this.context.timeoutMs()));
      const greeted = await dial({ host, port: endpoint.httpPort }, self, this.name, dialing.signal);
      if (this.dialing !== dialing) return greeted.channel.close();
      this.dialing = null;
      this.adopt(greeted, true);
    } catch (error) {
      if (this.dialing !== dialing) return;
      this.dialing = null;
      if (error instanceof PeerError) this.context.warn(`Cannot link to ${this.name}: ${error.message}.`);
      this.redial(error);
    } finally {
      clearTimeout(timer);
    }
  }

  private stopDialing(): void {
    clearTimeout(this.retry);
    this.dialing?.abort();
    this.dialing = null;
  }
}

import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Logger } from '../../base/log.ts';
import { Repeats } from '../../base/repeats.ts';
import type { Presence } from '../../core/io.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Report } from '../../core/model/report.ts';
import { PeerError } from './channel.ts';
import { accept, type Greeted, type Identity } from './handshake.ts';
import { inquire, type Inquiry } from './inquiry.ts';
import { Peer, TICKS_PER_TIMEOUT, type PeerContext, type PeerObservation } from './peer.ts';
import type { DnsCache } from '../../base/dns-cache.ts';
import { survey } from './survey.ts';

export interface PeersOptions {
  readonly self: Identity;
  /** T, until a record says otherwise. */
  readonly timeoutMs: number;
  readonly resolver: DnsCache;
  readonly log: Logger;
  readonly observe: (observation: PeerObservation) => void;
}

export const MAX_HANDSHAKES = 64;
const MAX_PEERS = 64;
const HANDSHAKE_TIMEOUT_MS = 5000;
const MIN_TICK_MS = 100;

/** Keeps a link open to every other member of the record, so that no report waits for a connection. */
export class PeerLinks {
  private readonly peers = new Map<string, Peer>();
  /** Accepted connections that are not links, oldest first. */
  private readonly visitors = new Set<Socket>();
  private readonly context: PeerContext;
  private record: GroupRecord | null = null;
  private ticker: NodeJS.Timeout | undefined;
  private sentCount = 0;
  private closed = false;

  constructor(options: PeersOptions) {
    const repeats = new Repeats();
    this.context = {
      self: options.self,
      resolver: options.resolver,
      observe: options.observe,
      timeoutMs: () => this.record?.timeoutMs ?? options.timeoutMs,
      warn: (message) => {
        if (repeats.isNews(message)) options.log.warn(message);
      },
    };
    this.tick();
  }

  /** The record says whom to dial, and is what a survey is told. An agent that is no member of it passes null. */
  follow(record: GroupRecord | null): void {
    if (record === this.record || this.closed) return;
    this.record = record;
    const others = record?.members.filter(({ name }) => name !== this.context.self.name) ?? [];
    for (const { name, host, httpPort } of others) this.peerOf(name).moveTo({ host, httpPort });
    for (const [name, peer] of this.peers) if (!others.some((member) => member.name === name)) peer.moveTo(null);
  }

  /** Without a link the report is dropped: `peerConnected` will call for a fresh one. */
  send(to: string, report: Report): void {
    this.peers.get(to)?.send(this.sentCount++, report);
  }

  survey(seeds: readonly Endpoint[]): Promise<GroupRecord[]> {
    return survey(seeds, this.context);
  }

  inquire(inquiry: Inquiry): Promise<Presence> {
    return inquire(inquiry, this.context);
  }

  /** For the HTTP server's `upgrade` event. */
  accept(request: IncomingMessage, socket: Socket, head: Buffer): void {
    // The oldest makes room, so that idle connections cannot lock members out.
    if (this.visitors.size >= MAX_HANDSHAKES) this.dismiss(this.visitors.values().next().value as Socket);
    this.visitors.add(socket);
    const from = socket.remoteAddress;
    const timer = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS);
    socket.on('error', () => socket.destroy());
    socket.on('close', () => {
      clearTimeout(timer);
      this.visitors.delete(socket);
    });

    accept(request, socket, head, this.context.self).then(
      (greeted) => {
        if (greeted.peer.to === null) {
          greeted.channel.send({ record: this.record });
          return socket.destroySoon();
        }
        clearTimeout(timer);
        this.visitors.delete(socket);
        this.admit(greeted);
      },
      (error: unknown) => {
        if (error instanceof PeerError) this.context.warn(`Refused a peer at ${from}: ${error.message}.`);
      },
    );
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.ticker);
    for (const peer of this.peers.values()) peer.close();
    for (const socket of this.visitors) this.dismiss(socket);
  }

  private admit(greeted: Greeted): void {
    const { name } = greeted.peer;
    if (this.closed || (this.peers.size >= MAX_PEERS && !this.peers.has(name))) greeted.channel.close();
    else this.peerOf(name).adopt(greeted, false);
  }

  private dismiss(socket: Socket): void {
    this.visitors.delete(socket);
    socket.destroy();
  }

  private peerOf(name: string): Peer {
    const peer = this.peers.get(name) ?? new Peer(name, this.context);
    this.peers.set(name, peer);
    return peer;
  }

  private tick(): void {
    for (const [name, peer] of this.peers) {
      peer.tick();
      if (peer.idle) this.peers.delete(name);
    }
    this.ticker = setTimeout(() => this.tick(), Math.max(MIN_TICK_MS, this.context.timeoutMs() / TICKS_PER_TIMEOUT));
  }
}

import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Logger } from '../../base/log.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import type { Presence } from '../../core/io.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Report } from '../../core/model/report.ts';
import { PeerError } from './channel.ts';
import { accept, type PeerConnection, type Identity } from './handshake.ts';
import { inquire, type Inquiry } from './inquiry.ts';
import type { PeerContext, PeerObservation } from './context.ts';
import { Peer, TICKS_PER_TIMEOUT } from './peer.ts';
import type { DnsCache } from '../../base/dns-cache.ts';
import { survey } from './survey.ts';

export interface PeersOptions {
  readonly self: Identity;
  /** T, until a record says otherwise. */
  readonly timeoutMs: number;
  readonly resolver: DnsCache;
  readonly log: Logger;
  readonly observe: (observation: PeerObservation) => void;
  /** Takes over the link of a proxy that has proved itself. */
  readonly onProxy: (connection: PeerConnection) => void;
}

export const MAX_HANDSHAKES = 64;
const MAX_PEERS = 64;
const HANDSHAKE_TIMEOUT_MS = 5000;
const MIN_TICK_MS = 100;

/** Keeps a link open to every other member of the record, so that no report waits for a connection. */
export class PeerLinks {
  private readonly peers = new Map<string, Peer>();
  /** Accepted connections that have not become links, oldest first. */
  private readonly handshakes = new Set<Socket>();
  private readonly context: PeerContext;
  private record: GroupRecord | null = null;
  private ticker: NodeJS.Timeout | undefined;
  private sentCount = 0;
  private closed = false;

  constructor(private readonly options: PeersOptions) {
    const repeats = new LogRateLimiter();
    this.context = {
      self: options.self,
      resolver: options.resolver,
      observe: options.observe,
      timeoutMs: () => this.record?.timeoutMs ?? options.timeoutMs,
      warn: (message) => {
        if (repeats.admit(message)) options.log.warn(message);
      },
    };
    this.tick();
  }

  /**
   * Dials the record's members, and answers surveys with the record. An agent that is not one of its members passes
   * null.
   */
  follow(record: GroupRecord | null): void {
    if (record === this.record || this.closed) return;
    const oldTimeoutMs = this.context.timeoutMs();
    this.record = record;
    const others = record?.members.filter(({ name }) => name !== this.context.self.name) ?? [];
    for (const { name, host, httpPort } of others) this.peerOf(name).setListedAddress({ host, httpPort });
    for (const [name, peer] of this.peers)
      if (!others.some((member) => member.name === name)) peer.setListedAddress(null);
    // A backoff keeps the longest wait that it began with, so a new T starts each afresh.
    if (this.context.timeoutMs() !== oldTimeoutMs) for (const peer of this.peers.values()) peer.dialIfNeeded();
  }

  /** Without a link the report is dropped. The core sends a fresh one when it observes `peerConnected`. */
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
    // The oldest handshake is dropped to make room, so that idle connections cannot lock members out.
    if (this.handshakes.size >= MAX_HANDSHAKES) this.dropHandshake(this.handshakes.values().next().value as Socket);
    this.handshakes.add(socket);
    const from = socket.remoteAddress;
    const timer = setTimeout(() => socket.destroy(), HANDSHAKE_TIMEOUT_MS);
    socket.on('error', () => socket.destroy());
    socket.on('close', () => {
      clearTimeout(timer);
      this.handshakes.delete(socket);
    });

    accept(request, socket, head, this.context.self).then(
      (connection) => {
        const { to, isProxy } = connection.peer;
        if (to === null && !isProxy) {
          connection.channel.send({ record: this.record });
          return socket.destroySoon();
        }
        clearTimeout(timer);
        this.handshakes.delete(socket);
        if (isProxy) this.options.onProxy(connection);
        else this.addInboundLink(connection);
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
    for (const socket of this.handshakes) this.dropHandshake(socket);
  }

  private addInboundLink(connection: PeerConnection): void {
    const { name } = connection.peer;
    if (this.closed || (this.peers.size >= MAX_PEERS && !this.peers.has(name))) connection.channel.close();
    else this.peerOf(name).addLink(connection, false);
  }

  private dropHandshake(socket: Socket): void {
    this.handshakes.delete(socket);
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
      if (peer.isIdle) this.peers.delete(name);
    }
    this.ticker = setTimeout(() => this.tick(), Math.max(MIN_TICK_MS, this.context.timeoutMs() / TICKS_PER_TIMEOUT));
  }
}

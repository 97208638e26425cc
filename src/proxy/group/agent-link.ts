import { agentMessageSchema, type GroupNews, type ProxyMessage } from '../../adapters/formats/proxy-link.ts';
import { PeerError, type Channel } from '../../adapters/peers/channel.ts';
import { dial, type Identity } from '../../adapters/peers/handshake.ts';
import { withDeadline } from '../../base/deadline.ts';
import { keepTrying } from '../../base/retry.ts';
import type { Endpoint } from '../../core/model/redis.ts';

export interface AgentLinkOptions {
  readonly self: Identity;
  /** The group's failure timeout, T. */
  readonly timeoutMs: () => number;
  readonly barrierClientId: () => number | null;
  readonly onNews: () => void;
  readonly onFailure: (agent: Endpoint, error: unknown) => void;
}

/** An agent that has restarted may be asked to hand over soon, so the proxy must be back with it soon too. */
const BACKOFF = { firstMs: 50, longestMs: 250 };

/** Keeps a link to the agent at one address, and holds its last news for as long as it is heard. */
export class AgentLink {
  news: GroupNews | null = null;
  private channel: Channel | null = null;
  private readyFor: number | null = null;
  /** Counted in ticks and not by the clock, so that a proxy that was stalled does not judge an agent by unread news. */
  private silentMs = 0;
  private readonly stopping = new AbortController();

  constructor(
    private readonly agent: Endpoint,
    private readonly options: AgentLinkOptions,
  ) {
    const onError = (error: unknown): void => options.onFailure(agent, error);
    void keepTrying(() => this.listen(), { backoff: BACKOFF, signal: this.stopping.signal, onError });
  }

  /** Tells the primary's agent that it may go on with the handover that it has announced. */
  sayReady(handover: number): void {
    this.readyFor = handover;
    this.answer();
  }

  onTick(tickMs: number): void {
    this.silentMs += tickMs;
    if (this.silentMs > this.options.timeoutMs()) this.channel?.close(new Error('it has fallen silent'));
  }

  stop(): void {
    this.stopping.abort();
    this.channel?.close();
  }

  /** Rejects when the link ends. */
  private async listen(): Promise<never> {
    const { self, timeoutMs, onNews } = this.options;
    const dialling = (signal: AbortSignal): ReturnType<typeof dial> => dial(this.agent, self, null, signal);
    const { channel } = await withDeadline(timeoutMs(), dialling, this.stopping.signal);
    this.channel = channel;
    this.silentMs = 0;
    const error = await new Promise((onClose) =>
      channel.listen({ onMessage: (message) => this.onMessage(message), onClose }),
    );
    this.channel = this.news = this.readyFor = null;
    onNews();
    throw error;
  }

  private onMessage(message: unknown): void {
    const parsed = agentMessageSchema.safeParse(message);
    if (!parsed.success) throw new PeerError('its release cannot serve this proxy, so upgrade the agents first');
    this.silentMs = 0;
    this.news = parsed.data.news;
    // The news is acted on outside the channel, which would take a bug here for the agent's fault.
    queueMicrotask(this.options.onNews);
    this.answer();
  }

  /** Says how the proxy stands. */
  answer(): void {
    this.channel?.send({
      readyFor: this.readyFor,
      barrierClientId: this.options.barrierClientId(),
    } satisfies ProxyMessage);
  }
}

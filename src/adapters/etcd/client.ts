import { setTimeout as sleep } from 'node:timers/promises';
import { DeadlineError } from '../../base/deadline.ts';
import { errorCode, UserError } from '../../base/errors.ts';
import { parseEtcdUrl, type EtcdSettings } from '../../config/sections/etcd.ts';
import { CallTimer, USUAL_PATIENCE, type SendTry } from '../api-client/call-timer.ts';
import { WATCH_WAIT_SECONDS } from '../api-client/connections.ts';
import { EtcdAccess } from './access.ts';
import { isFinal } from './errors.ts';
import { GrpcError } from './grpc.ts';
import type { EtcdMethod, EtcdRequest, EtcdResponse } from './messages.ts';
import { EtcdServer } from './server.ts';

/** A server's answer, or a refusal that every other server would repeat. */
type Answer<M extends EtcdMethod> = { readonly server: EtcdServer } & (
  { readonly response: EtcdResponse<M> } | { readonly refusal: unknown }
);

/** Calls an etcd cluster. A call goes to the server that answered last, and to all if that one fails or is silent. */
export class EtcdClient {
  /** For messages: "etcd at 10.0.0.1:2379, 10.0.0.2:2379". */
  readonly description: string;
  readonly servers: readonly EtcdServer[];
  private readonly timer = new CallTimer();
  /** Null until the servers have been met. */
  private preferred: EtcdServer | null = null;
  private readonly watches = new Set<AbortController>();

  constructor(store: string, settings: EtcdSettings) {
    const url = parseEtcdUrl(store);
    const access = new EtcdAccess(settings, url.tls);
    // Throws for a file that cannot be read, so that the user hears of it at the start and not at the first call.
    access.tls();
    this.servers = url.servers.map((endpoint) => new EtcdServer(endpoint, access));
    this.description = `etcd at ${this.servers.map(({ address }) => address).join(', ')}`;
  }

  /** With `wasRepeated`, the call was sent more than once, so another try of it may have had its effect first. */
  async call<M extends EtcdMethod>(
    method: M,
    request: EtcdRequest<M>,
  ): Promise<{ response: EtcdResponse<M>; wasRepeated: boolean }> {
    const first = this.preferred ?? (await this.meetServers());
    let wasRepeated = false;
    const askEach = (servers: readonly EtcdServer[], signal: AbortSignal): Promise<Answer<M>>[] =>
      servers.map((server) => answerOf(server, method, request, signal));
    const askFirst = (signal: AbortSignal): Promise<Answer<M>> => {
      const asked = answerOf(first, method, request, signal);
      const others = this.servers.filter((server) => server !== first);
      return asked.catch(() => {
        wasRepeated ||= others.length > 0;
        return firstOf([asked, ...askEach(others, signal)]);
      });
    };
    const askAll = (signal: AbortSignal): Promise<Answer<M>> => {
      // The silence may be the connection's, as behind a load balancer.
      if (!wasRepeated) first.reconnect();
      wasRepeated = true;
      return firstOf(askEach(this.servers, signal));
    };
    const answer = await this.untilAnswered((signal, isRepeat) => (isRepeat ? askAll(signal) : askFirst(signal)));
    this.checkIsOneCluster();
    if (wasRepeated) this.moveTo(answer.server);
    if ('refusal' in answer) throw answer.refusal;
    return { response: answer.response, wasRepeated };
  }

  /**
   * Passes on each change to a key. It uses the server of the last call, so make one first. It ends after
   * `WATCH_WAIT_SECONDS`, or when the calls have moved to another server.
   */
  async watch(
    request: EtcdRequest<'Watch'>,
    onChange: (event: EtcdResponse<'Watch'>['events'][number]) => void,
    cancel: AbortSignal,
  ): Promise<void> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    const timeout = setTimeout(end, WATCH_WAIT_SECONDS * 1000);
    cancel.addEventListener('abort', end);
    this.watches.add(ended);
    try {
      cancel.throwIfAborted();
      for await (const { events, canceled, cancelReason } of this.preferred?.watch(request, ended.signal) ?? []) {
        events.forEach(onChange);
        if (cancelReason) throw new GrpcError(cancelReason);
        // Without a reason, the history has been compacted. The caller's next read mends that.
        if (canceled) return;
      }
    } catch (error) {
      if (!ended.signal.aborted) throw error;
    } finally {
      clearTimeout(timeout);
      cancel.removeEventListener('abort', end);
      this.watches.delete(ended);
    }
  }

  close(): void {
    for (const server of this.servers) server.close();
  }

  /** Finds a live server. It connects to the others too, to check them and to have them ready for a failure. */
  private async meetServers(): Promise<EtcdServer> {
    const [only, another] = this.servers;
    if (only && !another) return (this.preferred = only);
    const { server } = await this.untilAnswered(async (signal) => {
      const answers = this.servers.map((each) => answerOf(each, 'MemberList', {}, signal));
      const first = await firstOf(answers);
      await Promise.race([Promise.allSettled(answers), sleep(USUAL_PATIENCE.firstMs, undefined, { ref: false })]);
      return first;
    });
    this.checkIsOneCluster();
    return (this.preferred = server);
  }

  private async untilAnswered<T>(send: SendTry<T>): Promise<T> {
    try {
      return await this.timer.untilAnswered(send);
    } catch (error) {
      if (error instanceof DeadlineError) for (const server of this.servers) server.reconnect();
      throw error;
    }
  }

  private moveTo(server: EtcdServer): void {
    this.preferred = server;
    for (const watch of this.watches) watch.abort();
  }

  /**
   * A distribution's package starts a cluster of one on each host, all with the same ids. Members that used those in
   * turn would each found the group.
   */
  private checkIsOneCluster(): void {
    const known = this.servers.flatMap(({ address, identity }) => (identity ? { address, ...identity } : []));
    for (const [at, one] of known.entries()) {
      const other = known
        .slice(at + 1)
        .find((each) => each.clusterId !== one.clusterId || each.memberId === one.memberId);
      if (!other) continue;
      this.preferred = null;
      for (const server of this.servers) server.reconnect();
      throw new UserError(
        `${one.address} and ${other.address} are not two servers of one etcd cluster.`,
        'List each server of one cluster once. If etcdctl member list shows each alone, join them: docs/hosts.md says how.',
      );
    }
  }
}

async function answerOf<M extends EtcdMethod>(
  server: EtcdServer,
  method: M,
  request: EtcdRequest<M>,
  signal: AbortSignal,
): Promise<Answer<M>> {
  try {
    return { server, response: await server.call(method, request, signal) };
  } catch (error) {
    if (isFinal(error)) return { server, refusal: error };
    throw error;
  }
}

/** The first answer. If there is none, the failure is preferably that of a server which could be reached. */
async function firstOf<T>(answers: readonly Promise<T>[]): Promise<T> {
  try {
    return await Promise.any(answers);
  } catch (error) {
    const { errors } = error as AggregateError;
    throw errors.find((each) => errorCode(each) !== 'ECONNREFUSED') ?? errors[0];
  }
}

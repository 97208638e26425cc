import { PeerError } from '../adapters/peers/channel.ts';
import { formatAddress } from '../base/address.ts';
import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { LogRateLimiter } from '../base/log-rate-limiter.ts';
import type { Endpoint } from '../core/model/redis.ts';
import type { CloseReason } from './clients/session.ts';
import type { Agents } from './group/agents.ts';
import type { Primary } from './group/primary.ts';
import type { PrimaryRoute } from './group/route.ts';

const WHY_CLOSED: Readonly<Record<CloseReason, string>> = {
  'unknown-outcome': 'it is not known whether a write ran, or was kept',
  unconfirmed: 'a write could not be confirmed',
  'cannot-move': 'their state or their last command could not be carried over, as after a change of password',
  timeout: 'a command on which later ones depend found no primary',
  memory: 'all connections together held too much, and these held most',
};

/** What the proxy tells its log. No line holds anything that a client has sent. */
export class ProxyLog {
  private readonly repeats = new LogRateLimiter();
  /** Since the last tick. */
  private readonly closed = new Map<CloseReason, number>();
  private wasUnconfirmed = false;
  private hasWarnedOfOutage = false;

  constructor(
    private readonly log: Logger,
    private readonly route: PrimaryRoute,
    private readonly agents: Pick<Agents, 'heard' | 'unresolved'>,
  ) {}

  onMove({ elected }: Primary): void {
    const { name, host, port } = elected.primary;
    const what = elected.isSource ? 'The group is a standby, and routes to its source' : `The primary is ${name}`;
    this.log.info(`${what}, at ${formatAddress(host, port)}.`);
  }

  /** An agent that is down is the group's business, unless the proxy hears no other. */
  onLinkFailure({ host, port }: Endpoint, error: unknown): void {
    const isAtMembersPort = this.route.view.news?.agents.some(({ httpPort }) => httpPort === port);
    if (this.agents.heard().length > 0 && !(error instanceof PeerError && isAtMembersPort)) return;
    this.warn(`Cannot link to the agent at ${formatAddress(host, port)}: ${describeError(error)}.`);
  }

  onBarrierRefused(reason: string): void {
    this.warn(`Writes wait, since Redis refuses the command that would confirm them: ${reason}`);
  }

  onRefused(error: string): void {
    this.warn(`Refused a client: ${error}`);
  }

  onClosed(reason: CloseReason): void {
    this.closed.set(reason, (this.closed.get(reason) ?? 0) + 1);
  }

  onTick(): void {
    const { route, log } = this;
    for (const [reason, count] of this.closed)
      log.warn({ count, reason }, `Closed connections, since ${WHY_CLOSED[reason]}.`);
    this.closed.clear();

    if (route.isUnconfirmed !== this.wasUnconfirmed && route.gate === 'everything') {
      this.wasUnconfirmed = route.isUnconfirmed;
      if (!route.isUnconfirmed) log.info('A replica is in sync, so writes are confirmed again.');
      else if (route.view.routesToSource) log.warn('Writes are answered unconfirmed until the group is promoted.');
      else
        log.warn(
          'No replica is in sync, so writes are answered although only the primary has them. Bring a replica up.',
        );
    }

    if (route.closedSinceMs === null) {
      if (this.hasWarnedOfOutage) log.info('Commands reach the primary again.');
      this.hasWarnedOfOutage = false;
    } else if (performance.now() - route.closedSinceMs > 2 * route.timeoutMs) {
      this.hasWarnedOfOutage = true;
      this.warn(`Commands wait. ${route.whyClosed()}`);
      for (const name of this.agents.unresolved()) this.warn(`The name ${name} in peers does not resolve.`);
    }
  }

  private warn(message: string): void {
    if (this.repeats.admit(message)) this.log.warn(message);
  }
}

import { Reconciler } from '../../base/reconciler.ts';
import { PARKING, sameEndpoint, type DesiredRedisState, type RedisView } from '../../core/model/redis.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { RedisCommand } from './client.ts';
import { hasSucceeded, type BatchResult, type RedisConnection } from './connection.ts';
import { createUser, passwordOf } from './users.ts';
import { queryRemote, type Resolve } from './query-remote.ts';

const ASK_TIMEOUT_MS = 1000;
const ASK_INTERVAL_MS = 100;
const RETRY_MS = 1000;

/**
 * Keeps replication working while the group's secret rotates. A primary accepts every secret that it knows, but a
 * replica has only one `masterauth`, and cannot tell which secrets its primary knows without asking.
 */
export class ReplicationSecret {
  private steered: { readonly runId: string; readonly desired: DesiredRedisState } | null = null;
  private accepted: string | undefined;
  private askAtMs = 0;
  private readonly retry = new Reconciler({
    pass: () => this.send(this.loginCommands()).then(() => null),
    backoff: { firstMs: RETRY_MS, longestMs: RETRY_MS },
    onError: () => {},
  });

  constructor(
    private readonly connection: RedisConnection,
    private readonly keyring: Pick<Keyring, 'current' | 'onChange'>,
    private readonly resolve: Resolve,
  ) {
    keyring.onChange(() => this.sendOrRetry(this.loginCommands()));
  }

  /** The secret with which this Redis logs in to its primary. */
  get secret(): string {
    const { secrets } = this.keyring.current;
    return secrets.find((secret) => secret === this.accepted) ?? secrets[0];
  }

  onSteer(runId: string, desired: DesiredRedisState): void {
    this.steered = { runId, desired };
    this.askAtMs = 0;
  }

  onView(view: RedisView): void {
    const { steered } = this;
    const keys = this.keyring.current;
    if (steered?.desired.kind !== 'replica' || view.user !== steered.desired.user || view.linked) return;
    if (keys.secrets.length === 1 || performance.now() < this.askAtMs) return;
    const { upstream, groupId, user } = steered.desired;
    if (!sameEndpoint(view.upstream, upstream)) return;
    const secrets = [this.secret, ...keys.secrets.filter((secret) => secret !== this.secret)] as const;
    const target = { endpoint: upstream, groupId, user, timeoutMs: ASK_TIMEOUT_MS };
    this.askAtMs = Infinity;
    void queryRemote(target, { ...keys, secrets }, this.resolve, []).then((answer) => {
      // The answer is dropped if the core has steered Redis meanwhile, since a sealed member must stay parked.
      if (this.steered !== steered) return;
      this.askAtMs = performance.now() + ASK_INTERVAL_MS;
      if (!answer || answer.secret === this.secret) return;
      this.accepted = answer.secret;
      // Parking and attaching again makes Redis reconnect now. By itself it would take up to a second.
      this.sendOrRetry([
        ...this.loginCommands(),
        ['REPLICAOF', PARKING.host, PARKING.port],
        ['REPLICAOF', upstream.host, upstream.port],
      ]);
    });
  }

  /** The commands that bring `masterauth`, or a primary's ACL users, in line with the secrets. They cut no link. */
  private loginCommands(): RedisCommand[] {
    const desired = this.steered?.desired;
    if (desired?.kind === 'replica') {
      return [['CONFIG', 'SET', 'masterauth', passwordOf(this.secret, desired.groupId, desired.user)]];
    }
    if (desired?.kind !== 'primary') return [];
    return desired.users.map((user) => createUser(this.keyring.current.secrets, desired.groupId, user));
  }

  /**
   * After a failure, the login commands are sent until they succeed: a primary must not be left without the new secret.
   */
  private sendOrRetry(commands: readonly RedisCommand[]): void {
    this.send(commands).catch(() => this.retry.wake(RETRY_MS));
  }

  /** Sends to the steered process only. A Redis that is down is no failure, since the next one is steered afresh. */
  private async send(commands: readonly RedisCommand[]): Promise<void> {
    const { steered } = this;
    if (!steered || commands.length === 0) return;
    const result = await new Promise<BatchResult>((resolve) =>
      this.connection.send(({ runId }) => (runId === steered.runId ? commands : []), resolve),
    );
    if (result.kind !== 'down' && !hasSucceeded(result)) throw new Error('Redis has not taken the new secret.');
  }
}

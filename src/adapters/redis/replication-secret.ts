import { PARKING, sameEndpoint, type DesiredRedisState, type RedisView } from '../../core/model/redis.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { RedisCommand } from './client.ts';
import type { RedisConnection } from './connection.ts';
import { createUser, passwordOf } from './users.ts';
import { queryRemote, type Resolve } from './query-remote.ts';

const ASK_TIMEOUT_MS = 1000;
const ASK_INTERVAL_MS = 100;

/**
 * Keeps replication working while the group's secret rotates. A primary accepts every secret that it knows, but a
 * replica has only one `masterauth`, and cannot tell which secrets its primary knows without asking.
 */
export class ReplicationSecret {
  private steered: { readonly runId: string; readonly desired: DesiredRedisState } | null = null;
  private accepted: string | undefined;
  private askAtMs = 0;

  constructor(
    private readonly connection: RedisConnection,
    private readonly keyring: Pick<Keyring, 'current' | 'onChange'>,
    private readonly resolve: Resolve,
  ) {
    keyring.onChange(() => this.send(this.loginCommands()));
  }

  /** The one to attach with. */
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
      // The core may have parked Redis meanwhile, and a sealed member must stay sealed.
      if (this.steered !== steered) return;
      this.askAtMs = performance.now() + ASK_INTERVAL_MS;
      if (!answer || answer.secret === this.secret) return;
      this.accepted = answer.secret;
      // Left alone, Redis would dial again only after up to a second.
      this.send([
        ...this.loginCommands(),
        ['REPLICAOF', PARKING.host, PARKING.port],
        ['REPLICAOF', upstream.host, upstream.port],
      ]);
    });
  }

  /** They cut no link. */
  private loginCommands(): RedisCommand[] {
    const desired = this.steered?.desired;
    if (desired?.kind === 'replica') {
      return [['CONFIG', 'SET', 'masterauth', passwordOf(this.secret, desired.groupId, desired.user)]];
    }
    if (desired?.kind !== 'primary') return [];
    return desired.users.map((user) => createUser(this.keyring.current.secrets, desired.groupId, user));
  }

  /** After a failure, what is then due is sent: a primary must not be left without the new secret. */
  private send(commands: readonly RedisCommand[]): void {
    const { steered } = this;
    if (!steered || commands.length === 0) return;
    this.connection.send(
      ({ runId }) => (runId === steered.runId ? commands : []),
      (result) => {
        if (result.kind === 'down') return;
        if (result.kind === 'answered' && !result.replies.some((reply) => reply instanceof Error)) return;
        setTimeout(() => this.send(this.loginCommands()), ASK_TIMEOUT_MS).unref();
      },
    );
  }
}

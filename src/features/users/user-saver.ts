import { amendConf } from '../../adapters/redis-conf/amend-conf.ts';
import { writeKnownUsers, type KnownUser, type KnownUsers } from '../../adapters/redis-conf/known-users.ts';
import { withUsers } from '../../adapters/redis-conf/user-lines.ts';
import { describeError } from '../../base/errors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { Reconciler } from '../../base/reconciler.ts';
import type { FeatureContext } from '../feature.ts';

const BACKOFF = { firstMs: 1000, longestMs: 5000 };

/**
 * Writes the known users to their file, and to the redis.conf from which a sidecar's Redis restarts. It works apart
 * from the commands to Redis, so that a full or hung disk holds no change of a user back.
 */
export class UserSaver {
  private users: KnownUsers = new Map();
  /** The names of which redis.conf may have a line. */
  private readonly names = new Set<string>();
  private readonly reconciler: Reconciler;

  constructor(private readonly context: Pick<FeatureContext, 'redisPlan' | 'log'>) {
    const failures = new LogRateLimiter();
    this.reconciler = new Reconciler({
      backoff: BACKOFF,
      pass: () => this.write(),
      onError(error) {
        const message = `Cannot save the users for Redis's next start: ${describeError(error)}.`;
        if (failures.admit(message)) context.log.warn(`${message} The agent keeps trying.`);
      },
    });
  }

  save(users: KnownUsers): void {
    this.users = users;
    for (const [name, user] of users) if (user?.rules !== null) this.names.add(name);
    this.reconciler.wake();
  }

  stop(): Promise<void> {
    return this.reconciler.stop();
  }

  private async write(): Promise<null> {
    const { users } = this;
    const plan = this.context.redisPlan;
    const gone = [...this.names].filter((name) => !users.has(name));
    const lines = new Map<string, KnownUser | null>([...users, ...gone.map((name) => [name, null] as const)]);
    // redis.conf comes first: once the file has forgotten a user, nothing would remove its line.
    await amendConf(plan.settings.dataDir, (conf) => withUsers(conf, plan, lines));
    await writeKnownUsers(plan.settings.dataDir, users);
    for (const name of gone) if (!this.users.has(name)) this.names.delete(name);
    return null;
  }
}

/** Keeps the declared ACL users in this member's Redis. Redis does not replicate users, so every agent does this. */
import { hashesOf } from '../../adapters/redis-conf/known-users.ts';
import { hashRule } from '../../adapters/redis/users.ts';
import { describeError } from '../../base/errors.ts';
import { Reconciler } from '../../base/reconciler.ts';
import type { FeatureContext, StartFeature } from '../feature.ts';
import { DeclarationWatch } from './declaration-watch.ts';
import { RedisUsers } from './redis-users.ts';
import { UserSaver } from './user-saver.ts';
import { UserSync } from './user-sync.ts';

const POLL_MS = 1000;

/**
 * How long a sidecar's Redis may be down before a rule in its redis.conf is suspected. A Redis that has run beside this
 * agent is most likely only waiting for its restart.
 */
const DOUBT_AFTER_MS = { neverSeen: 3000, seen: 60_000 };

function isRedisDown({ status }: FeatureContext): boolean {
  return status().troubles.some(({ code }) => code === 'redis-down');
}

export const startUsers: StartFeature = (context) => {
  const { log, askRedis } = context;
  const watch = new DeclarationWatch(context.settings);
  const saver = new UserSaver(context);
  const sync = new UserSync(context, (users) => saver.save(users));
  let redis: RedisUsers | null = null;
  let redisUpAtMs = performance.now();

  const apply = async (): Promise<void> => {
    const declared = watch.current;
    sync.take(declared);
    // A Redis that does not answer has a trouble of its own, and the next pass tries again.
    if (redis) await sync.applyTo(redis, declared).catch((error: unknown) => log.debug(describeError(error)));
    context.reportTroubles(
      'user-not-applied',
      sync.problemsWith(watch.current).map(({ message, remedy }) => ({ reason: message, remedy })),
    );
  };

  const reconciler = new Reconciler({
    backoff: { firstMs: POLL_MS, longestMs: POLL_MS },
    async pass() {
      await watch.poll();
      if (!isRedisDown(context)) redisUpAtMs = performance.now();
      if (performance.now() - redisUpAtMs > DOUBT_AFTER_MS[redis ? 'seen' : 'neverSeen']) sync.doubtRules();
      await apply();
      return watch.current.files.length + watch.current.users.size + sync.known.size > 0 ? POLL_MS : null;
    },
    onError: (error) => log.warn(`Cannot keep up with the declared users: ${describeError(error)}`),
  });

  // The users are sent at once, ahead of the commands that make a new Redis a replica or the primary.
  context.onRedisProcess(() => {
    redis = new RedisUsers(askRedis);
    // The supervisor or `prestart` may have written other rules than this agent knows to be accepted.
    if (sync.known.size > 0) saver.save(sync.known);
    void apply();
  });
  context.onSettings((settings) => {
    watch.reread(settings);
    redis &&= new RedisUsers(askRedis);
    reconciler.wake();
  });
  return {
    // The preStart hook may have written the files.
    beforeRedisStart: async () => watch.reread(),
    onRunning: () => reconciler.wake(),
    isUserLogin(name, password) {
      const user = sync.known.get(name);
      if (!user?.rules || user.rules.findLast((word) => /^(on|off)$/i.test(word))?.toLowerCase() === 'off')
        return false;
      return hashesOf(user).includes(hashRule(password));
    },
    async stop() {
      void reconciler.stop();
      await saver.stop();
    },
  };
};

/** Faults and limits of the agent's own. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { updateRecord } from '../../src/client/record.ts';
import { restartOrder } from '../../src/adapters/formats/group-settings.ts';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { useBackups } from '../backup/support.ts';
import { failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';
import { holds, says } from './support.ts';

describe.concurrent('the agent', () => {
  scenario(
    'drops lines when the one pipe of both its outputs is not read, after a backup worker has run',
    { size: 1 },
    async (group, atEnd) => {
      useBackups(group);
      const [host] = group.hosts;
      const redis = [host.plan.redisServer, '--pidfile', join(host.plan.dir, 'redis.pid')];
      const agent = spawn('sh', ['-c', 'exec "$@" 2>&1', 'sh', ...host.plan.autopilot, 'run', '--', ...redis], {
        env: host.env,
      });
      atEnd(() => void agent.kill('SIGKILL'));
      agent.stdout.resume();
      // A new group looks for a backup before it serves.
      await group.settled();
      agent.stdout.pause();
      const noisy = "for _ = 1, 4000 do redis.log(redis.LOG_WARNING, string.rep('x', 900)) end return 'done'";
      expect(await host.redis('EVAL', noisy, 0)).toBe('done');
      expect((await host.http('/livez')).code).toBe(200);
    },
  );

  // Each pattern names functions on the stack, innermost first: those of the core, then the agent's caller of
  // `observe`.
  for (const [what, below] of [
    ["a peer's report", 'onReport[^]*route[^]*observe[^]*receive'],
    ["the store's watch", 'updateRole[^]*observe[^]*onWatched'],
  ]) {
    const env = { NODE_OPTIONS: `--import=${join(import.meta.dirname, 'core-bug.js')}`, BUG_BELOW: below };
    scenario(
      `fences Redis and exits when its core throws on ${what}`,
      { size: what.includes('peer') ? 2 : 1, mode: 'sidecar', env },
      async (group) => {
        const { primary } = await group.start();
        primary.agent.signal('SIGUSR2');
        await says(group, primary, /The bug is planted/);
        await succeed(group, 'pause');
        expect(await primary.agent.exited).toBe(1);
        await says(group, primary, /A planted bug.*It stops Redis from taking writes and exits/);
        await expect(primary.redis('SET', 'key', 'no')).rejects.toThrow(/NOREPLICAS/);
      },
    );
  }

  scenario(
    'leaves an adopted Redis serving when that refuses its login, and names the way in',
    { password: 'first', size: 2, env: { AUTOPILOT_BUSY_TIMEOUT: '2s' } },
    async (group) => {
      const { primary, replicas, record } = await group.start();
      await primary.signalAgent('SIGKILL');
      const client = await connectTo(primary);
      await client.config('SET', 'requirepass', 'by hand');
      await primary.start();
      expect((await troubleOf(primary, 'redis-refuses')).remedy).toContain('AUTOPILOT_PREVIOUS_REDIS_PASSWORD');
      await outlast(3);
      expect(await client.set('key', 'served')).toBe('OK');
      await holds(replicas[0], 'served');
      await client.config('SET', 'requirepass', 'first');
      client.disconnect();
      expect((await group.settled()).record.epoch).toBe(record.epoch);

      await primary.signalAgent('SIGKILL');
      primary.env.AUTOPILOT_REDIS_PASSWORD = 'second';
      await primary.start();
      expect(await primary.agent.exited).toBe(1);
      await says(group, primary, /If the password has changed, set AUTOPILOT_PREVIOUS_REDIS_PASSWORD/);
      primary.env.AUTOPILOT_PREVIOUS_REDIS_PASSWORD = 'first';
      expect((await group.start()).record.primary.runId).toBe(record.primary.runId);
    },
  );

  scenario(
    'does not restart a replica whose primary has died since it checked',
    { env: { AUTOPILOT_FAILURE_TIMEOUT: '3s' } },
    async (group, atEnd) => {
      const before = await group.start();
      const [replica] = before.replicas;
      // After this, no agent has settings left to apply, so the next order is taken up at once.
      await succeed(group, 'config', 'set', 'hz', '11');
      const store = await openStore({ store: group.env.AUTOPILOT_STORE, group: group.name });
      atEnd(() => store.close());
      const runId = await replica.info('run_id');
      replica.freeze('redis');
      const { revision } = await updateRecord(store, () => ({ restart: restartOrder(replica.name, runId) }));
      await waitFor('the order to arrive', async () => (await replica.status()).record.revision >= revision);
      await before.primary.kill();
      replica.thaw();
      await failedOver(group, before, before.replicas);
      expect(await replica.info('run_id')).toBe(runId);
    },
  );

  scenario(
    'keeps the descriptors that it needs, under a limit of 1,024 and a flood of idle clients',
    { size: 1 },
    async (group, atEnd) => {
      const [host] = group.hosts;
      host.plan.launcher = ['sh', '-c', 'ulimit -n 1024 && exec "$@"', 'sh'];
      const before = await group.start();
      const sockets = [];
      atEnd(() => sockets.forEach((socket) => socket.destroy()));
      for (const [port, count] of [
        [host.plan.sentinelPort, 1100],
        [host.plan.httpPort, 600],
      ]) {
        for (let made = 0; made < count; made++) {
          sockets.push(connect(port, host.host).on('error', () => {}));
          await once(sockets.at(-1), 'connect');
        }
      }
      expect((await host.http('/livez')).code).toBe(200);
      host.killRedis();
      await failedOver(group, before);
      expect(group.journal.text()).toContain('The limit on open files leaves room for 312 Sentinel clients');
      expect(group.journal.text()).not.toContain('EMFILE');
    },
  );

  scenario('refuses a config file of a million brackets or items, in a small heap', { size: 1 }, async (group) => {
    const file = join(group.dir, 'huge.yaml');
    for (const text of ['['.repeat(1_000_000), `[${'a,'.repeat(500_000)}]`, '- '.repeat(500_000), '['.repeat(20_000)]) {
      writeFileSync(file, text);
      const { code, stderr } = await group.cli(['config', 'check', '--config', file], {
        NODE_OPTIONS: '--max-old-space-size=128',
      });
      expect([code, stderr]).toEqual([
        1,
        expect.stringMatching(/^\S*huge.yaml (has more than 50000 words|has an alias.*nesting|line 1 is not valid)/),
      ]);
    }
  });

  scenario(
    'serves on beside a record with a field that is nested 100,000 deep',
    { size: 2, store: 'consul' },
    async (group) => {
      const { record } = await group.start();
      const writer = await group.write(10);
      const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
      const text = JSON.stringify({ ...record, revision: record.revision + 1, later: 0 }).replace(
        '"later":0',
        `"later":${deep}`,
      );
      await (await sharedStore('consul')).putRawRecord(group.name, text);
      for (const host of group.hosts)
        expect((await troubleOf(host, 'store-unavailable')).reason).toContain('nested more than 32 deep');
      await writer.progress();
    },
  );
});

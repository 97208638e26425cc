import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { Host } from '../../src/tools/lab/host.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, outlast, scenario } from '../support/scenario.ts';
import { holds, spread } from './support.ts';

const password = 'the same for both';

const STRANGERS = {
  async 'an unmanaged Redis'(group, { host, redisPort }) {
    const args = ['--bind', host, '--port', `${redisPort}`, '--dir', group.dir, '--requirepass', password];
    const redis = new Child([await findProgram('redis-server'), ...args], {}, () => {});
    return () => redis.killWithChildren();
  },
  async 'a member of another group, with the same name'(group, { plan }) {
    const env = { ...plan.env, AUTOPILOT_GROUP: 'other', AUTOPILOT_BOOTSTRAP_EXPECT: '1' };
    const host = new Host({ ...plan, env, dir: join(group.dir, 'stranger') }, group.journal);
    await host.start();
    return () => host.close();
  },
};

describe.concurrent("the primary's address and password pass to", () => {
  for (const [stranger, start] of Object.entries(STRANGERS)) {
    scenario(stranger, { password }, async (group) => {
      const before = await group.start();
      const { primary: address, replicas } = before;
      await spread(address, replicas, 'ours');
      // Their Redis servers go on dialling that address.
      for (const replica of replicas) replica.freeze('agent');
      await address.kill();
      const stop = await start(group, address);
      try {
        await waitFor('the stranger to take a write', () => ask(address, 'SET', 'key', 'theirs'));
        await outlast(2);
        for (const replica of replicas) replica.thaw();
        const after = await failedOver(group, before, replicas);
        for (const replica of replicas) await holds(replica, 'ours');
        await spread(after.primary, replicas, 'ours again');

        expect(await ask(address, 'GETSET', 'key', 'still writable')).toBe('theirs');
        expect(await ask(address, 'INFO', 'stats')).toMatch(/sync_full:0\s+sync_partial_ok:0/);
        expect(await after.primary.info('connected_slaves')).toBe('1');
      } finally {
        await stop();
      }
    });
  }
});

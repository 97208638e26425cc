import { beforeAll, describe, expect, test } from 'vitest';
import { FENCED } from '../../src/core/model/redis.ts';
import { findProgram } from '../support/programs.ts';
import { PARKED, startRedis, steer } from './bare-redis.ts';

const serving = { kind: 'primary', groupId: 'g', users: [], minReplicas: 0, maxLagSeconds: 2, pauseMs: 0 };
const fenced = { ...serving, minReplicas: FENCED };

async function member() {
  const redis = await startRedis(PARKED, undefined, undefined, '6.2');
  const agent = steer(redis.endpoint);
  const script = () => redis.connect().eval("return redis.call('INCR', 'n')", 0).catch(String);
  /** Starts a script, and waits until Redis holds it. */
  async function heldScript() {
    const reader = redis.connect();
    const reply = script();
    await expect.poll(() => reader.info('clients')).toMatch(/blocked_clients:1/);
    return { reply };
  }
  return { ...redis, ...agent, script, heldScript };
}

describe('on Redis 6.2', () => {
  beforeAll(() => findProgram('redis-server', '6.2'));

  test('a fenced primary refuses plain writes, and holds scripts until the fence is lifted', async () => {
    const a = await member();
    await a.to(fenced);
    await expect(a.connect().set('n', 5)).rejects.toThrow('NOREPLICAS');
    const { reply } = await a.heldScript();
    await a.to(serving);
    expect(await reply).toBe(1);
  });

  test('a held script never runs once the primary has parked', async () => {
    const a = await member();
    await a.to(fenced);
    const { reply } = await a.heldScript();
    await a.to({ kind: 'parked' });
    expect(await reply).toMatch('Connection is closed');
    expect((await a.view()).keys).toBe(0);
  });

  test('a lease that ends during a handover lets no script through', async () => {
    const a = await member();
    await a.to({ ...serving, pauseMs: 600_000 });
    await a.to({ ...fenced, pauseMs: 600_000 });
    a.steering.disconnectClients();
    await a.steering.connection.ask([['PING']]);
    await a.heldScript();
    expect((await a.to(fenced)).view.keys).toBe(0);
    expect(await a.connect().get('n')).toBeNull();
  });

  test('each poll renews the hold, but only while the fence stands', async () => {
    const a = await member();
    await a.to(fenced);
    await a.connect().call('CLIENT', 'UNPAUSE');
    await a.poll();
    await a.heldScript();
    await a.to(serving);
    await a.poll();
    expect(await a.script()).toBe(2);
  });

  test("a new agent ends its predecessor's hold", async () => {
    const a = await member();
    await a.to(fenced);
    a.steering.connection.close();
    await steer(a.endpoint).to(serving);
    expect(await a.script()).toBe(1);
  });
});

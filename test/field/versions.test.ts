import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { beforeAll, describe, expect } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { expectPromisesKept, failedOver, scenario, succeed } from '../support/scenario.ts';

describe.concurrent.each([
  ['Redis 6.2', 'redis-server', '6.2', /redis_version:6\.2\./],
  ['Redis 7.2', 'redis-server', '7.2', /redis_version:7\.2\./],
  ['Redis 8', 'redis-server', '8', /redis_version:8\./],
  ['Valkey', 'valkey-server', '9', /valkey_version:9\./],
  ['Node 24', 'node', '24', /redis_version:/],
])('on %s', (_title, program, version, banner) => {
  // Node 24 runs the stores' client libraries too.
  const options = { password: 'secret', store: program === 'node' ? 'kubernetes' : 'consul' };
  beforeAll(async () => {
    options[program === 'node' ? 'node' : 'redisServer'] = await findProgram(program, version);
  });

  scenario('a group comes through a crash, a switchover and a cold start', options, async (group) => {
    const before = await group.start();
    expect(await before.primary.redis('INFO')).toMatch(banner);
    const crashWriter = await group.write(10);
    before.primary.killRedis();
    const { replicas } = await failedOver(group, before);
    await expectPromisesKept(group, crashWriter);

    const writer = await group.write(10);
    await succeed(group, 'switchover', '--to', replicas[0].name);
    expect((await group.settled()).primary.name).toBe(replicas[0].name);
    expect(await replicas[0].info('sync_partial_ok')).not.toBe('0');
    expect(await Promise.all(group.hosts.map((host) => host.stop()))).toEqual([0, 0, 0]);
    await group.start();
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
  });
});

describe.concurrent('beside a Redis that says it is older than 6.2', () => {
  // No source of packages still has one, so a real one's version is changed on the way.
  scenario('a sidecar refuses to start', { size: 1, mode: 'sidecar' }, async (group) => {
    const { primary } = await group.start();
    const proxy = createServer((agent) => {
      const redis = connect(primary.redisPort, primary.host).on('error', () => agent.destroy());
      redis.on('data', (bytes) => agent.write(String(bytes).replace(/(?<=redis_version:)\d\.\d/, '6.0')));
      agent.on('error', () => redis.destroy()).pipe(redis);
    });
    await once(proxy.listen(0, primary.host).unref(), 'listening');
    await primary.signalAgent('SIGQUIT');
    const env = { AUTOPILOT_REDIS_PORT: String(proxy.address().port), AUTOPILOT_DATA_DIR: group.dir };
    const { code, stdout, stderr } = await primary.cli(['run'], env);
    proxy.close();
    expect(stdout + stderr).toMatch(/too old.\s+Use Redis 6.2 or later/);
    expect(code).toBe(1);
  });
});

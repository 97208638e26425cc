import { once } from 'node:events';
import { connect } from 'node:net';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { ask, infoField } from '../../src/tools/lab/client.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { failedOver, scenario, succeed } from '../support/scenario.ts';
import { until } from './until.ts';

const CONFIG = fileURLToPath(new URL('../../examples/haproxy/haproxy.cfg', import.meta.url));

/** Who answers several connections in a row. */
async function reached(front) {
  const runIds = new Set();
  for (let count = 0; count < 6; count++) runIds.add(infoField(await ask(front, 'INFO', 'server'), 'run_id'));
  return [...runIds].sort();
}

const runIdsOf = async (...hosts) => (await Promise.all(hosts.map((host) => host.info('run_id')))).sort();

scenario('the HAProxy example follows a lost host and a switchover', { network: true }, async (group) => {
  const program = await findProgram('haproxy');
  const [writes, reads] = [await freePort(), await freePort()].map((redisPort) => ({ host: '127.0.0.1', redisPort }));
  const env = { PRIMARY_BIND: `127.0.0.1:${writes.redisPort}`, REPLICAS_BIND: `127.0.0.1:${reads.redisPort}` };
  for (const [index, host] of group.hosts.entries()) {
    // Each host has an address of its own, so all can use the ports that the example expects.
    host.env.AUTOPILOT_REDIS_PORT = String((host.redisPort = 6379));
    host.env.AUTOPILOT_HTTP_PORT = String((host.plan.httpPort = 8008));
    env[`REDIS_${index}`] = host.host;
  }
  const before = await group.start();
  const haproxy = new Child([program, '-db', '-f', CONFIG], env, (line) => group.journal.add('haproxy', line));
  const expectRoutes = async ({ primary, replicas }) => {
    await until(() => reached(writes), await runIdsOf(primary));
    await until(() => reached(reads), await runIdsOf(...replicas));
  };

  try {
    await expectRoutes(before);
    const session = connect(writes.redisPort, writes.host).on('error', () => {});
    session.write('PING\r\n');
    expect(String(await once(session, 'data'))).toBe('+PONG\r\n');

    // A lost host sends nothing, so only HAProxy can end the session.
    await group.silence(before.primary);
    await until(() => session.closed, true);
    await expectRoutes(await failedOver(group, before, before.replicas));
    await until(() => ask(writes, 'SET', 'key', 'value'), 'OK');

    await succeed(group, 'switchover');
    await expectRoutes(await group.settled(before.replicas));
    await until(() => ask(reads, 'GET', 'key'), 'value');
  } finally {
    await haproxy.killWithChildren();
  }
});

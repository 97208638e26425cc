import { execFileSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, scenario } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';
import { configure, linesOf, PATIENT, succeedOn } from './support.ts';

function processes() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' }).trim().split('\n');
  return rows.map((row) => {
    const [pid, parent, state, ...args] = row.trim().split(/\s+/);
    return { pid: Number(pid), parent: Number(parent), zombie: state.startsWith('Z'), command: args.join(' ') };
  });
}

const isAlive = (pid) => processes().some((process) => process.pid === Number(pid) && !process.zombie);
const metrics = async (host) => (await host.http('/metrics')).body;

describe.concurrent('jobs', () => {
  scenario('postStart runs for each Redis, and a task only in its role', { size: 2, env: PATIENT }, async (group) => {
    for (const host of group.hosts) {
      configure(host, {
        hooks: { postStart: 'echo started >> $OUT/started' },
        tasks: {
          everywhere: { command: 'echo ran >> $OUT/everywhere', interval: '100ms', timeout: '30s' },
          once: { command: 'echo $AUTOPILOT_NAME >> $OUT/once', interval: '100ms', timeout: '30s', role: 'primary' },
        },
      });
    }
    const { primary, replicas } = await group.start();
    const [replica] = replicas;
    await waitFor('the tasks', () => linesOf(primary, 'once').length > 2 && linesOf(replica, 'everywhere').length > 2);
    expect(linesOf(primary, 'once')[0]).toBe(primary.name);
    expect(linesOf(replica, 'once')).toEqual([]);
    await waitFor('postStart', () => linesOf(replica, 'started').length === 1);
    replica.killRedis();
    await waitFor('postStart again', () => linesOf(replica, 'started').length === 2);
    expect(linesOf(primary, 'started')).toHaveLength(1);
  });

  scenario('a sensor is a metric for as long as it prints a number', { size: 1 }, async (group) => {
    const [host] = group.hosts;
    const prints = (text) => writeFileSync(join(host.plan.dir, 'depth'), text);
    const command = 'cat $OUT/depth; echo 7 >&2';
    configure(host, { sensors: { 'queue-depth': { command, interval: '100ms', timeout: '30s' } } });
    prints('measuring\r\n 1.5e3 \r\n\r\n');
    await group.start();
    await waitFor('the metric', async () => /^redis_autopilot_sensor_queue_depth\S* 1500$/m.test(await metrics(host)));
    expect(await metrics(host)).toMatch(/hook="sensor:queue-depth",outcome="failed"\S* 0$/m);
    prints('many');
    await waitFor('the warning', () => group.journal.text().includes('queue-depth did not print a number'));
    expect(await metrics(host)).not.toMatch(/^redis_autopilot_sensor_queue_depth/m);
  });

  scenario('coprocesses restart by their policy, and never outlive the agent', { size: 1 }, async (group) => {
    const [host] = group.hosts;
    const run = (name, rest) => `echo $$ >> $OUT/${name}; ${rest}`;
    configure(host, {
      hooks: { postStop: 'kill -0 $(tail -n 1 $OUT/steady) && echo alive > $OUT/last' },
      coprocesses: {
        steady: run('steady', 'exec sleep 600'),
        stubborn: { command: run('stubborn', 'trap "" TERM; exec sleep 600'), stopTimeout: '200ms' },
        limited: { command: run('limited', 'exit 3'), restart: 'on-failure', maxRestarts: 2 },
        done: { command: run('done', 'exit 0'), restart: 'on-failure' },
        never: { command: run('never', 'exit 1'), restart: 'never' },
        missing: { command: ['/no/such/program'], restart: 'never' },
      },
    });
    await group.start();
    await waitFor('the limit', () => group.journal.text().includes('has used up its 2 restarts'));
    process.kill(Number(linesOf(host, 'steady')[0]), 'SIGKILL');
    await waitFor('a restart', () => linesOf(host, 'steady').length === 2);
    expect(['limited', 'done', 'never'].map((name) => linesOf(host, name).length)).toEqual([3, 1, 1]);
    expect(group.journal.text()).toContain('/no/such/program was not found');

    expect(await host.stop()).toBe(0);
    expect(linesOf(host, 'last')).toEqual(['alive']);
    expect([...linesOf(host, 'steady'), ...linesOf(host, 'stubborn')].filter(isAlive)).toEqual([]);

    configure(host, { coprocesses: { steady: run('steady', 'exec sleep 600') } });
    await group.start();
    const pid = await waitFor('the coprocess', () => linesOf(host, 'steady')[2]);
    await host.signalAgent('SIGKILL');
    await waitFor('the orphan to end', () => !isAlive(pid));
  });

  scenario('a watch is told what changed', { size: 1, store: 'consul' }, async (group) => {
    const store = await sharedStore('consul');
    const env = await store.adminEnv();
    const admin = adminOf(`http://${store.host}:${store.port}/v1`, env.CONSUL_HTTP_TOKEN);
    const service = `app-${group.name}`;
    const register = (Port) => admin('PUT', '/agent/service/register', { body: { ID: service, Name: service, Port } });
    const [host] = group.hosts;
    const told =
      '$AUTOPILOT_WATCH_SERVICE =$AUTOPILOT_WATCH_INSTANCES +$AUTOPILOT_WATCH_ADDED -$AUTOPILOT_WATCH_REMOVED';
    configure(host, { watches: { [service]: `echo "${told}" >> $OUT/told` } });
    host.env.CONSUL_HTTP_TOKEN = env.CONSUL_HTTP_TOKEN;

    await register(81);
    await group.start();
    await waitFor('the first run', () => linesOf(host, 'told').length === 1);
    await register(82);
    await waitFor('the second run', () => linesOf(host, 'told').length === 2);
    expect(linesOf(host, 'told')).toEqual([
      `${service} =127.0.0.1:81 +127.0.0.1:81 -`,
      `${service} =127.0.0.1:82 +127.0.0.1:82 -127.0.0.1:81`,
    ]);
  });
});

scenario(
  'hundreds of hooks time out, and leave no zombie, descriptor or late heartbeat',
  { size: 2, env: PATIENT },
  async (group) => {
    for (const host of group.hosts) configure(host, {});
    const { primary, record } = await group.start();
    const writer = await group.write(20);
    const { pid } = primary.agent;
    const descriptors = () => readdirSync(process.platform === 'linux' ? `/proc/${pid}/fd` : '/dev/fd').length;
    const timeouts = async () =>
      [...(await metrics(primary)).matchAll(/outcome="timeout"\S* (\d+)/g)].reduce((sum, [, n]) => sum + Number(n), 0);
    await timeouts();
    const before = descriptors();

    // The shell ignores SIGTERM, and its child holds the output open.
    const nap = `sleep 600.${pid}`;
    const hanging = { command: `trap "" TERM; ${nap} & wait`, interval: '500ms', timeout: '100ms' };
    configure(primary, {
      hooks: { health: { ...hanging, interval: '10ms', failures: 1000 } },
      tasks: Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`hang-${index}`, hanging])),
    });
    await succeedOn(primary, 'reload');
    await waitFor('200 timeouts', async () => (await timeouts()) >= 200, { timeoutMs: 120_000 });
    configure(primary, {});
    await succeedOn(primary, 'reload');

    const isLeft = (process) => process.command.includes(nap) || (process.parent === pid && process.zombie);
    await waitFor('the hooks to be gone', () => !processes().some(isLeft));
    expect(processes().filter(({ parent }) => parent === pid)).toMatchObject([{ pid: primary.redisPid }]);
    await waitFor('the descriptors to be closed', () => descriptors() <= before);
    const verdict = await expectPromisesKept(group, writer);
    expect(verdict.lost).toEqual([]);
    // A heartbeat that came too late would have cost the primary its lease.
    expect(group.journal.text(primary.name).split('Reloaded')[1]).not.toContain('"fenced":true');
    expect((await group.settled()).record.epoch).toBe(record.epoch);
  },
);

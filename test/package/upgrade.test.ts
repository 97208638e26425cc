import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync, constants } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { signalProcess } from '../../src/tools/lab/child.ts';
import { cleanUpOnExit } from '../../src/tools/lab/cleanup.ts';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { backups, useBackups } from '../backup/support.ts';
import { configure, failOn, linesOf, PATIENT, succeedOn } from '../jobs/support.ts';
import { eventually, expectPromisesKept, failedOver, scenario, succeed } from '../support/scenario.ts';
import { bundle, sharedStore } from '../support/shared.ts';

/** No file of the next release is of any use to an agent of this one. */
const NEXT_RELEASE = 'throw new Error("This is the next release.");';

const UPGRADES = {
  removed: (dist) => rmSync(dist, { recursive: true }),
  'replaced, as by npm': (dist) => {
    const names = readdirSync(dist);
    rmSync(dist, { recursive: true });
    mkdirSync(dist);
    for (const name of names) writeFileSync(join(dist, name), NEXT_RELEASE);
  },
  'copied over': (dist) => writeFileSync(join(dist, 'main.js'), NEXT_RELEASE),
};

/** Starts the group from a copy of dist/, and gives that copy. The group's command line keeps the original. */
async function startFromCopy(group) {
  const dist = join(group.dir, 'dist');
  cpSync(dirname(await bundle()), dist, { recursive: true });
  writeFileSync(join(group.dir, 'package.json'), '{ "type": "module" }');
  const original = group.hosts[0].plan.autopilot;
  for (const { plan } of group.hosts) plan.autopilot = [process.execPath, join(dist, 'main.js')];
  const settled = await group.start();
  for (const { plan } of group.hosts) plan.autopilot = original;
  return { dist, ...settled };
}

describe.concurrent.each(Object.entries(UPGRADES))('when dist/ is %s', (_name, upgrade) => {
  scenario('agents still load their features', { size: 2, store: 'consul', env: PATIENT }, async (group) => {
    const store = await sharedStore('consul');
    const { CONSUL_HTTP_TOKEN } = await store.adminEnv();
    const service = `app-${group.name}`;
    const admin = adminOf(`http://${store.host}:${store.port}/v1`, CONSUL_HTTP_TOKEN);
    await admin('PUT', '/agent/service/register', { body: { Name: service, Port: 81 } });
    for (const host of group.hosts) {
      configure(host, {});
      Object.assign(host.env, { CONSUL_HTTP_TOKEN });
    }
    const { dist, primary, record } = await startFromCopy(group);
    upgrade(dist);

    expect(await primary.http('/metrics')).toMatchObject({ code: 200, body: expect.stringContaining('autopilot_') });

    await succeed(group, 'config', 'set', 'maxmemory', '64mb');
    for (const host of group.hosts) {
      expect(await host.redis('CONFIG', 'GET', 'maxmemory')).toContain(String(64 * 1024 * 1024));
    }

    configure(primary, {
      tasks: { note: { command: 'echo ran >> $OUT/task', interval: '100ms' } },
      watches: { [service]: 'echo $AUTOPILOT_WATCH_INSTANCES >> $OUT/watch' },
    });
    expect(await primary.cli(['reload'])).toMatchObject({ code: 0 });
    await waitFor('the task', () => linesOf(primary, 'task').length > 0);
    await eventually(
      () => linesOf(primary, 'watch'),
      (lines) => lines.toEqual(['127.0.0.1:81']),
    );

    expect((await group.settled()).record.epoch).toBe(record.epoch);
  });

  scenario('an agent still starts its backup worker', { size: 1, env: PATIENT }, async (group) => {
    useBackups(group, { AUTOPILOT_BACKUP_SCHEDULE: '* * * * * *' });
    const { dist } = await startFromCopy(group);
    upgrade(dist);

    // One worker may have started before the upgrade.
    const before = (await backups(group)).length;
    await waitFor('two more snapshots', async () => (await backups(group)).length >= before + 2);
    expect(group.journal.text()).not.toContain('The backup worker');
  });
});

const note = (name) => `echo ${name} $AUTOPILOT_ROLE $AUTOPILOT_WRITABLE >> $OUT/hooks`;
const HOOKS = {
  hooks: {
    ...Object.fromEntries(
      ['preStart', 'postStart', 'onChange', 'preStop', 'postStop'].map((name) => [name, note(name)]),
    ),
    // A new agent that waited for this hook to pass again would not be ready in time.
    health: { command: 'test ! -e $OUT/slow || sleep 60', timeout: '2m', interval: '1h' },
  },
  // A coprocess is stopped once the old agent has detached, and before the new one starts.
  coprocesses: { side: 'echo $$ >> $OUT/side; trap "sh $OUT/midway; exit" TERM; while sleep 1; do :; done' },
};

/** The lab knows only a host's first agent. Each later one is in that one's process group. */
function endSuccessors(group, onFinished) {
  for (const { pid } of group.hosts.map((host) => host.agent)) {
    const cancel = cleanUpOnExit(`kill -KILL -${pid}`);
    onFinished(() => void (signalProcess(-pid, 'SIGKILL'), cancel()));
  }
}

const agentPidOf = (host) => Number(readFileSync(host.env.PIDFILE, 'utf8'));
const stdoutFlagsOf = (pid) => parseInt(/flags:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/fdinfo/1`, 'utf8'))[1], 8);

scenario(
  '`upgrade` replaces agents unseen, or leaves the old one running',
  { env: PATIENT },
  async (group, onFinished) => {
    for (const host of group.hosts) {
      configure(host, HOOKS);
      host.env.PIDFILE = join(host.plan.dir, 'agent.pid');
    }
    const before = await startFromCopy(group);
    endSuccessors(group, onFinished);
    const { dist, primary, replicas } = before;
    const upgraded = [primary, replicas[0]];
    const writer = await group.write(5);
    await writer.progress();
    const factsOf = async (host) => [await host.info('run_id'), linesOf(host, 'hooks')];
    const facts = await Promise.all(upgraded.map(factsOf));
    for (const host of upgraded) writeFileSync(join(host.plan.dir, 'slow'), '');

    const launcher = readFileSync(join(dist, 'main.js'), 'utf8');
    writeFileSync(join(dist, 'main.js'), NEXT_RELEASE);
    expect(await failOn(primary, 'upgrade')).toContain('the old agent runs on. The new agent exited with status 1.');
    writeFileSync(join(dist, 'main.js'), launcher);
    configure(primary, { ...HOOKS, secret: 'another' });
    expect(await failOn(primary, 'upgrade')).toContain('The new settings give another secret.');
    // This is found only when the new agent starts its features, after the old one has detached.
    configure(primary, { ...HOOKS, backupContinuous: true });
    expect(await failOn(primary, 'upgrade')).toContain('Continuous backup is on, but has nowhere to go.');
    expect(agentPidOf(primary)).toBe(primary.agent.pid);
    // The new agent might have told the hook of another state.
    const [, primaryHooks] = facts[0];
    primaryHooks.push('onChange primary true');
    await eventually(
      () => linesOf(primary, 'hooks'),
      (lines) => lines.toEqual(primaryHooks),
    );
    await group.settled();

    for (const host of upgraded) {
      configure(host, { ...HOOKS, sentinelMaxClients: 77 });
      const printed = await succeedOn(host, 'upgrade');
      expect(await host.agent.exited).toBe(0);
      expect(printed).toContain(`(process ${agentPidOf(host)})`);
    }
    expect(await succeedOn(primary, 'config', 'show')).toMatch(/sentinelMaxClients +77/);
    if (process.platform === 'linux') expect(stdoutFlagsOf(agentPidOf(primary)) & constants.O_NONBLOCK).not.toBe(0);

    expect(await expectPromisesKept(group, writer)).toMatchObject({ refused: [], lost: [] });
    expect((await group.settled()).record.epoch).toBe(before.record.epoch);
    expect(await Promise.all(upgraded.map(factsOf))).toEqual(facts);
    const coprocesses = linesOf(primary, 'side').map(Number);
    expect(coprocesses.filter((pid) => signalProcess(pid, 0))).toEqual(coprocesses.slice(-1));
    await primary.redis('EVAL', "redis.log(redis.LOG_WARNING, 'still heard')", 0);
    await waitFor("Redis's log", () => group.journal.text(primary.name).includes('still heard'));

    // A stop that comes midway through a further upgrade is carried out by the newest agent.
    const { redisPid } = primary;
    writeFileSync(join(primary.plan.dir, 'midway'), `kill -TERM ${agentPidOf(primary)}; rm $0`);
    await succeedOn(primary, 'upgrade');
    await failedOver(group, before, replicas);
    await waitFor('postStop', () => linesOf(primary, 'hooks').at(-1).startsWith('postStop'));
    await waitFor('Redis to be gone', () => !signalProcess(redisPid, 0));

    // An agent that is not its Redis's parent still sees that exit.
    const [adopter] = replicas;
    const runId = await adopter.info('run_id');
    adopter.killRedis();
    await waitFor('a new Redis', async () => (await adopter.info('run_id')) !== runId);
  },
);

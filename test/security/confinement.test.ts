import { chmodSync, chownSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { shellWord } from '../../src/tools/lab/cleanup.ts';
import { expectPromisesKept, failedOver, hasNamespaces, MODES, scenario } from '../support/scenario.ts';
import { attempt } from './support.ts';

/** In no password file, as on OpenShift. */
const USER = 1_000_670_000;

/** Runs a host's processes as USER, in a mount namespace where only its own folder and the store can be written. */
function confine(group, host) {
  const { plan } = host;
  const mounts = [];
  // Programs may lie in a home folder that USER cannot enter, so they are mounted where it can.
  const expose = (program) => {
    const [prefix, target] = [dirname(dirname(program)), join(group.dir, `programs-${mounts.length}`)];
    mkdirSync(target, { recursive: true });
    mounts.push(`mount --bind -o ro ${shellWord(prefix)} ${shellWord(target)}`);
    return join(target, relative(prefix, program));
  };
  const [node, main] = plan.autopilot;
  const copy = join(group.dir, 'agent');
  cpSync(dirname(main), join(copy, 'dist'), { recursive: true });
  writeFileSync(join(copy, 'package.json'), '{ "type": "module" }');
  Object.assign(plan, { autopilot: [expose(node), join(copy, 'dist/main.js')], redisServer: expose(plan.redisServer) });

  const writable = [plan.dir, join(group.dir, 'store')];
  for (const dir of [...writable, host.dataDir]) chownSync(dir, USER, 0);
  chmodSync(group.dir, 0o755);
  const script = [
    ...mounts,
    ...writable.map((dir) => `mount --bind ${shellWord(dir)} ${shellWord(dir)}`),
    'for dir in / /tmp /var/tmp /dev/shm; do if mountpoint -q $dir; then mount -o remount,bind,ro $dir; fi; done',
    'cd /',
    `exec setpriv --reuid ${USER} --regid 0 --clear-groups "$@"`,
  ];
  plan.launcher = ['unshare', '--mount', '--propagation', 'private', 'sh', '-ec', script.join('\n'), 'sh'];
  host.env.HOME = '/';
}

async function exercise(group) {
  const before = await group.start();
  const writer = await group.write(10);
  before.primary.killRedis();
  await failedOver(group, before);
  for (const command of ['switchover', 'status']) {
    const { code, stdout, stderr } = await group.hosts[0].cli([command]);
    expect(code, stdout + stderr).toBe(0);
    await group.settled();
  }
  const { primary } = await group.settled();
  expect(await primary.stop()).toBe(0);
  await primary.start();
  await expectPromisesKept(group, writer);
  for (const host of group.hosts) expect((await host.cli(['health'])).code).toBe(0);
}

describe.concurrent.each(MODES)('in %s mode', (mode) => {
  const options = { mode, size: 2, password: 'password', redisArgs: ['--appendonly', 'yes'] };

  scenario('a group works on IPv6 alone', options, async (group) => {
    for (const host of group.hosts) {
      host.host = host.env.AUTOPILOT_BIND = host.env.AUTOPILOT_ADVERTISE = '::1';
    }
    await exercise(group);
    const { primary } = await group.settled();
    const sentinel = { port: primary.plan.sentinelPort };
    const address = await attempt(primary, sentinel, 'SENTINEL', 'get-master-addr-by-name', group.name);
    expect(address).toEqual(['::1', String(primary.redisPort)]);
    expect(await attempt(primary, { host: '127.0.0.1' }, 'PING')).toContain('ECONNREFUSED');
  });

  describe.runIf(hasNamespaces)('confined', () => {
    scenario('a group works as an unknown user on a read-only root', options, async (group) => {
      for (const host of group.hosts) confine(group, host);
      const { launcher } = group.hosts[0].plan;
      const trial = await Child.run([...launcher, 'sh', '-c', 'id -u; mktemp -p /tmp'], { PATH: process.env.PATH });
      expect(trial).toMatchObject({ stdout: `${USER}\n`, stderr: expect.stringContaining('Read-only') });
      await exercise(group);
    });
  });
});

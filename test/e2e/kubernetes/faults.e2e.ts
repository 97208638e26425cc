// The chart through failures. No confirmed write may be lost, and the group must heal with no help.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDir } from '../../support/scratch.ts';
import { chaosOn } from '../support/chaos.ts';
import { isReady, useNamespace } from '../support/cluster.ts';
import { usePodFaults } from '../support/pod-faults.ts';
import { IMAGES, ROOT, until } from '../support/shell.ts';

const space = useNamespace('cache');
const faults = usePodFaults(space);
const MEMBERS = 'redis-autopilot/group=cache';

async function survives(name, action) {
  const outcome = await space.step(name, action);
  expect(outcome).toMatchObject({ lostConfirmed: 0, overlaps: 0 });
  expect(outcome.confirmed).toBeGreaterThan(0);
  expect(outcome.changes.filter(({ lossy }) => lossy)).toEqual([]);
  return outcome;
}

async function awaitRestart(pod, container, harm) {
  const state = async () =>
    (await space.get('pods', pod)).status.containerStatuses.find(({ name }) => name === container);
  const { restartCount } = await state();
  await harm(pod, container);
  await until(`a new ${container} container`, async () => (await state()).restartCount > restartCount);
}

test('the group starts', async () => {
  await space.deploy();
  const [record] = await Promise.all([space.settled(), space.startClient()]);
  expect(record.history).toMatchObject([{ cause: 'founding' }]);
});

test("a kill of the primary's agent alone", async () => {
  await survives('agent killed', (primary) => awaitRestart(primary, 'autopilot', faults.kill));
});

test("a kill of the primary's Redis alone", async () => {
  const { changes } = await survives('Redis killed', (primary) => awaitRestart(primary, 'redis', faults.kill));
  expect(changes).not.toEqual([]);
});

test("a hang of the primary's Redis, which the kubelet ends at the agent's request", async () => {
  const { changes } = await survives('Redis hung', (primary) => awaitRestart(primary, 'redis', faults.freezeRedis));
  expect(changes).toMatchObject([{ cause: 'unresponsive' }]);
});

test("forced deletion of the primary's pod", async () => {
  const { changes } = await survives('forced deletion', (primary) => {
    return space.kubectl('delete', 'pod', primary, '--force', '--grace-period=0');
  });
  expect(changes).not.toEqual([]);
});

test("a partition of the primary's pod", async () => {
  const { changes } = await survives('partition', async (primary) => {
    await faults.cut(primary);
    await until('another primary', async () => (await space.primary()) !== primary);
    await space.client.progress();
    await faults.heal(primary);
  });
  expect(changes[0].cause).toBe('silence');
});

async function redis(...command) {
  const cli = ['env', `REDISCLI_AUTH=${await space.password()}`, 'redis-cli', '-e', '-h', 'cache-primary'];
  return space.kubectl('exec', 'client', '--', ...cli, ...command);
}

test('the chaos monkey as the Job of examples/chaos, which leaves only the keys that were there', async () => {
  const manifests = readFileSync(join(ROOT, 'examples/chaos/job.yaml'), 'utf8')
    .replace('redis-autopilot:local', IMAGES.autopilot)
    .replace('--duration, 5m', "--rounds, '2', --interval, 1s, --seed, '2', --faults, 'kill,restart', --json");
  const { changes } = await survives('chaos', async () => {
    await space.apply(manifests);
    const ended = ({ metadata, status }) => metadata.name.startsWith('chaos-') && /Succ|Fail/.test(status.phase);
    const { metadata, status } = await until('the Job', async () => (await space.get('pods')).items.find(ended));
    const log = await space.kubectl('logs', metadata.name);
    expect(status.phase, log).toBe('Succeeded');

    const report = JSON.parse(/^\{.*/m.exec(log)[0]);
    expect(report).toMatchObject({ ok: true, mode: 'sidecar', deployed: { namespace: space.name, group: 'cache' } });
    expect(report.rounds).toMatchObject([
      { faults: [{ kind: 'kill' }], failovers: [] },
      { faults: [{ kind: 'restart' }], failovers: [{ cause: 'stop' }] },
    ]);
    expect(report.writes.confirmed).toBeGreaterThan(0);
  });
  expect(changes).toHaveLength(1);
  expect(await redis('KEYS', '*')).toBe('writes');
});

test('the chaos monkey from outside sees a loss, exits 1, and removes its keys on Ctrl-C', async () => {
  const chaos = chaosOn(space);
  const refused = chaos([], { AUTOPILOT_REDIS_PASSWORD: 'not-the-password' });
  expect(await refused.child.exited).toBe(1);
  await until('the cause', () => refused.output.stderr.includes('WRONGPASS'), 10_000);

  // With this seed a replica goes, so the primary can be told to lose the first writes meanwhile.
  const page = join(scratchDir(), 'report.html');
  const { child, output } = chaos(['--seed', '2', '--duration', '1h', '--interval', '10m', '--html', page]);
  await until('a pod to go', async () => (await space.members()).some((pod) => !isReady(pod)));
  const key = await redis('KEYS', 'redis-autopilot:chaos:*');
  expect(Number(await redis('TTL', key))).toBeGreaterThan(0);
  await redis('SREM', key, ...Array.from({ length: 200 }, (_, id) => String(id)));
  await until('the loss to be noticed', () => output.stderr.includes('BROKEN: Planned moves lose nothing'));

  child.signal('SIGINT');
  expect(await child.exited).toBe(1);
  await until('the report', () => output.stdout.includes('A promise was broken'), 10_000);
  expect(readFileSync(page, 'utf8')).toContain('<rect class="primary"');
  expect(await redis('KEYS', '*')).toBe('writes');
});

test('deletion of all pods', async () => {
  const { lost } = await survives('all pods deleted', () => space.deletePods('-l', MEMBERS));
  expect(lost).toBe(0);
});

test('uninstall, and reinstall over the kept volumes', async () => {
  await survives('reinstall', async () => {
    await space.helm('uninstall', 'cache');
    await until('the pods to go', async () => (await space.members()).length === 0);
    await space.deploy();
  });
});

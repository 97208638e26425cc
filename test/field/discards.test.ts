import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { eventually, failedOver, outlast, scenario, succeed } from '../support/scenario.ts';
import { spread } from './support.ts';

const lastChange = async (group) => JSON.parse(await succeed(group, 'history', '--json')).changes.at(-1);
const lastRow = async (group) => (await succeed(group, 'history')).split('\n').findLast((line) => /^\d/.test(line));

/** Cuts the primary off, lets `meanwhile` use it, and waits for its successor. */
async function partition(group, meanwhile) {
  const before = await group.start();
  await spread(before.primary, before.replicas, 'confirmed');
  await group.partition(before.primary, ['peers', 'store']);
  await meanwhile(before.primary);
  await failedOver(group, before, before.replicas);
  return before.primary;
}

const options = { network: true, store: 'consul' };
// The old primary must take the write before its lease ends, however busy the machine is.
const patient = { ...options, env: { AUTOPILOT_FAILURE_TIMEOUT: '3s' } };
const VALUE_BYTES = 5000;
const write = (primary) => primary.redis('SET', 'unconfirmed', 'x'.repeat(VALUE_BYTES));

async function expectReported(group) {
  const { discardedBytes, lossy } = await waitFor('the figure', async () => {
    const change = await lastChange(group);
    return change.discardedBytes !== null && change;
  });
  expect(lossy).toBe(false);
  // The rest is the command's framing, and perhaps a ping.
  expect(discardedBytes - VALUE_BYTES).toBeGreaterThan(0);
  expect(discardedBytes - VALUE_BYTES).toBeLessThan(150);
  expect(await lastRow(group)).toMatch(/ safe +at least \d\.\d KiB DISCARDED /);
  const { primary } = await group.settled();
  expect(await primary.redis('EXISTS', 'unconfirmed')).toBe(0);
  await eventually(
    async () => (await primary.http('/metrics')).body,
    (it) => it.toMatch(new RegExp(`_discarded_bytes_total.* ${discardedBytes}\n`)),
  );
  expect(group.journal.text(primary.name)).toMatch(
    new RegExp(`discarded at least ${discardedBytes} bytes .* none of them was confirmed`),
  );
}

scenario('an old primary that rejoins tells how much was discarded', patient, async (group) => {
  await partition(group, write);
  expect(await lastRow(group)).toMatch(/ safe +may be lost /);
  await group.heal();
  await expectReported(group);
});

scenario('it does so too after its host has crashed and lost those writes', patient, async (group) => {
  const old = await partition(group, write);
  // The state file notes the offset once in a timeout.
  await outlast(5);
  await old.kill();
  await group.heal();
  await old.start();
  await expectReported(group);
});

scenario('pings are not writes', { ...options, redisArgs: ['--repl-ping-replica-period', '1'] }, async (group) => {
  // An agent cannot tell a ping from a write that came between the same two looks at Redis.
  await spread((await group.start()).primary, [], 'early');
  const before = await group.settled();
  await outlast(1);
  await group.partition(before.primary, ['peers', 'store']);
  await failedOver(group, before, before.replicas);
  await outlast(2);
  await group.heal();
  await eventually(
    async () => (await lastChange(group)).discardedBytes,
    (it) => it.toBe(0),
  );
  expect(await lastRow(group)).toMatch(/ safe +none lost /);
});

scenario('a planned move has lost nothing, and after a crash nobody can know', {}, async (group) => {
  const first = await group.start();
  await succeed(group, 'switchover');
  const second = await failedOver(group, first);
  expect(await lastChange(group)).toMatchObject({ cause: 'switchover', discardedBytes: 0 });
  second.primary.killRedis();
  await failedOver(group, second);
  expect(await lastChange(group)).toMatchObject({ cause: 'crash', discardedBytes: null });
});

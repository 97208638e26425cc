// What a member tells its hooks and jobs when it ceases to take writes.
import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { until } from '../discovery/until.ts';
import { configure, linesOf } from '../jobs/support.ts';
import { outlast, scenario } from '../support/scenario.ts';

const note = (file) => `echo $AUTOPILOT_ROLE $AUTOPILOT_WRITABLE >> $OUT/${file}`;
const lastLineIs = (host, file, words) => until(() => linesOf(host, file).at(-1), words);

scenario(
  'a primary without its lease is told so, and starts no task of a primary',
  { store: 'consul' },
  async (group) => {
    const often = { interval: '100ms', timeout: '30s' };
    for (const host of group.hosts) {
      configure(host, {
        hooks: { onChange: note('changes') },
        tasks: {
          everywhere: { command: note('everywhere'), ...often },
          once: { command: note('once'), ...often, role: 'primary' },
        },
      });
    }
    const { primary, replicas } = await group.start();
    await lastLineIs(primary, 'changes', 'primary true');
    await lastLineIs(primary, 'once', 'primary true');
    for (const replica of replicas) await lastLineIs(replica, 'changes', 'replica false');

    group.interruptStore();
    for (const replica of replicas) replica.freeze();
    await waitFor('the fence', async () => (await primary.status()).leaseMarginMs === 0);
    await outlast(1);
    const runs = linesOf(primary, 'once').length;
    await outlast(1);
    expect(linesOf(primary, 'once')).toHaveLength(runs);
    await lastLineIs(primary, 'changes', 'primary false');
    await lastLineIs(primary, 'everywhere', 'primary false');

    for (const replica of replicas) replica.thaw();
    await group.heal();
    const after = await group.settled();
    const runsAfter = linesOf(after.primary, 'once').length;
    await lastLineIs(after.primary, 'changes', 'primary true');
    await waitFor('the task to run again', () => linesOf(after.primary, 'once').length > runsAfter);
  },
);

scenario('the last onChange of a primary that stops says false', { size: 1 }, async (group) => {
  const [host] = group.hosts;
  configure(host, { hooks: { onChange: note('changes'), preStop: note('stop'), postStop: note('stop') } });
  await group.start();
  await lastLineIs(host, 'changes', 'primary true');
  expect(await host.stop()).toBe(0);
  expect(linesOf(host, 'changes').at(-1)).toBe('parked false');
  expect(linesOf(host, 'stop')).toEqual(['primary true', 'parked false']);
});

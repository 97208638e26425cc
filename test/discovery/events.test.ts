import { expect, test } from 'vitest';
import { eventOfRoleChange } from '../../src/adapters/kubernetes/role-change-event.ts';

test.each([
  ['founding', 'the group is new', false, 'Founded', false],
  ['stop', 'a is stopping', false, 'Switchover', false],
  ['forced', 'a failover was forced', false, 'Failover', false],
  ['restore', 'a restore was asked for', true, 'Restored', false],
  ['crash', 'the Redis of a exited', false, 'Failover', true],
  ['unfit', 'a is unfit', false, 'Failover', true],
  ['new-in-a-later-release', 'who knows', false, 'Failover', true],
  ['forced', 'a failover was forced', true, 'LossyFailover', true],
  ['restore', 'the Redis of a has restarted', true, 'LossyFailover', true],
])('the Event for %s (%s, lossy: %s) is %s', (cause, why, lossy, reason, isWarning) => {
  const event = eventOfRoleChange({ epoch: 2, from: 'a', to: 'b', cause, reason: why, lossy });
  expect(event).toMatchObject({ reason, isWarning });
  expect(event.message).toContain(`b took over from a in epoch 2: ${why}.`);
  expect(event.message.includes('may have been lost')).toBe(reason === 'LossyFailover');
});

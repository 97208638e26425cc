import { expect, test } from 'vitest';
import { lackOf } from '../../src/agent/upgrade/predecessor.ts';

const members = (reachable) => [
  { name: 'a', reachable: true },
  { name: 'b', reachable },
  { name: 'c', reachable: false },
];
const PRIMARY = {
  name: 'a',
  incarnation: 'new',
  role: 'primary',
  ready: true,
  reason: 'its reason',
  members: members(true),
  record: { renewal: { by: 'new' } },
};
const inherited = { record: { renewal: { by: 'old' } } };
const unheard = { members: members(false) };

test.each([
  ['serves as the old one did', {}, {}, null],
  ['is a replica, and so writes nothing', { role: 'replica', ...inherited }, {}, null],
  ['is no readier than the old one', { ready: false }, { ready: false }, null],
  ['hears from nobody, like the old one', unheard, unheard, null],
  ['is not ready', { ready: false }, {}, 'its reason'],
  ['is ready only by its grace', unheard, {}, 'it hears from no other member'],
  ['is in maintenance and cut off', { ready: false, ...unheard }, { ready: false }, 'it hears from no other member'],
  ['may only read the store', inherited, {}, 'it has not written to the store'],
])('what a new agent lacks if it %s', (_name, now, before, lack) => {
  expect(lackOf({ ...PRIMARY, ...now }, { ...PRIMARY, ...before })).toBe(lack);
});

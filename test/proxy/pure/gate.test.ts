import { expect, test } from 'vitest';
import { newsOf } from '../../../src/features/proxies/news.ts';
import { confirmationsFor, gateOf } from '../../../src/proxy/group/gate.ts';

const own = (state, more) => ({ state, handover: null, confirmations: 1, ...more });

test.each([
  ['a primary that takes writes', { own: own('writable') }, 'everything'],
  ['a primary whose agent is dead', { own: null }, 'everything'],
  ['a primary that is out of touch', { own: own('writable'), isInTouch: false }, 'nothing'],
  ['a primary that was just fenced', { own: own('fenced'), holdsWrites: true }, 'reads'],
  ['a primary that stays fenced', { own: own('fenced') }, 'everything'],
  ['a handover', { own: own('writable', { handover: 1 }) }, 'nothing'],
  ['a stopping primary that feeds its replicas', { own: own('fenced', { handover: 1 }) }, 'reads'],
])('the gate of %s', (_name, facts, gate) => {
  expect(gateOf({ isInTouch: true, holdsWrites: false, ...facts })).toBe(gate);
});

test.each([
  ['falls for a primary that takes writes', 1, own('writable', { confirmations: 0 }), 0],
  ['stays for one that is fenced', 1, own('fenced', { confirmations: 0 }), 1],
  ['stays in a handover', 1, own('writable', { confirmations: 0, handover: 1 }), 1],
  ['rises at any time', 0, own('fenced'), 1],
  ["is the group's when the agent is not heard", 0, null, 2],
])('the number of confirmations %s', (_name, last, said, expected) => {
  expect(confirmationsFor(last, { confirmations: 2 }, said, false)).toBe(expected);
});

test('a new primary with no voter yet confirms its writes if a replica is about to attach', () => {
  const asked = (hasLiveReplica, isNew) =>
    confirmationsFor(2, { confirmations: 2 }, own('writable', { confirmations: 0, hasLiveReplica }), isNew);
  expect([asked(true, true), asked(false, true), asked(true, false)]).toEqual([1, 0, 0]);
});

function newsFrom({ size = 3, voters = size - 1, strict = false, standby = false, history = [{}] }) {
  const members = Array.from({ length: size }, (_, at) => ({ name: `m${at}` }));
  const record = {
    ...{ state: 'serving', members, standby, renewal: {}, primary: { name: 'm0', epoch: history.length } },
    roster: Array(voters).fill({ standing: 'voter' }),
    history: history.map((change, at) => ({ epoch: at + 1, cause: 'switchover', discardedBytes: 0, ...change })),
  };
  return newsOf({ name: 'm0', record, members }, { strict });
}

test.each([
  [{ size: 3 }, 1],
  [{ size: 5 }, 2],
  [{ size: 5, voters: 1 }, 1],
  [{ size: 3, voters: 0 }, 0],
  [{ size: 3, voters: 0, strict: true }, 1],
  [{ size: 1, strict: true }, 1],
  [{ size: 3, standby: true, strict: true }, 0],
])('a primary of %o asks for %i confirmations', (group, expected) => {
  expect(newsFrom(group).own.confirmations).toBe(expected);
});

test.each([
  [[{ cause: 'founding' }, {}, { cause: 'stop' }], 1],
  [[{}, { cause: 'crash' }, {}], 2],
  [[{}, {}, { cause: 'restore' }], 3],
  [[{}, {}, { lossy: true }], 3],
  [[{}, {}, { discardedBytes: undefined }], 3],
])('after %j, the primary has every write since epoch %i', (history, epoch) => {
  expect(newsFrom({ history }).primary.hasWritesSince).toBe(epoch);
});

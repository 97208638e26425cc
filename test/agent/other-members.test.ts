import { expect, test } from 'vitest';
import { needsLocalRedis } from '../../src/agent/other-members.ts';

test.each([
  ['two sound voters', [{}, {}], {}, false],
  ['one sound voter', [{}], {}, false],
  ['a new primary and its voter, in strict mode', [{ standing: 'primary' }, {}], { strict: true }, false],
  ['nobody', [], {}, true],
  ['one voter, in strict mode', [{}], { strict: true }, true],
  ['too few for minReplicas', [{}, {}], { minReplicas: 2 }, true],
  ['a voter with priority 0', [{ priority: 0 }], {}, true],
  ['a voter in maintenance', [{ unfit: 'in maintenance' }], {}, true],
  ['a learner', [{ standing: 'learner' }], {}, true],
  ['one that is out of reach', [{}, { reachable: false }], {}, true],
  ['one whose Redis is down too', [{}, { redis: 'down' }], {}, true],
])('beside %s (%j, %j), the others need the crashed Redis: %s', (_, others, options, expected) => {
  const sound = { reachable: true, redis: 'up', standing: 'voter', priority: 100, unfit: null, stopping: false };
  const members = [{ name: 'own', redis: 'down' }, ...others.map((other) => ({ ...sound, ...other }))];
  expect(needsLocalRedis({ name: 'own', members }, { strict: false, minReplicas: 0, ...options })).toBe(expected);
});

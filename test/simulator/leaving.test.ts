// A rule whose faults only one seed in hundreds of thousands brings together.
import { expect, test } from 'vitest';
import { Membership } from '../../src/core/membership/membership.ts';
import { PeerReports } from '../../src/core/state/peer-reports.ts';
import { founded } from '../../src/core/model/transitions.ts';

/** m0 is stopping, and m1 is the primary of epoch 2. */
function leaves(size, { roster = [], heardIn = {} }) {
  const members = Array.from({ length: size }, (_, at) => ({ name: `m${at}`, host: `host${at}` }));
  const record = {
    ...founded('group', members[0], 1000),
    ...{ state: 'serving', epoch: 2, primary: { name: 'm1' }, members, roster: roster.map((name) => ({ name })) },
  };
  const peers = new PeerReports();
  for (const [name, epoch] of Object.entries(heardIn))
    peers.onReport({ name, groupId: 'group', stamp: [0, 0, epoch] }, 0);
  let proposed = null;
  const recordCache = { propose: (step, kind, next) => (proposed = next) };
  const options = { name: 'm0', incarnation: 'group', address: { host: 'host0' } };
  const stop = { isRequested: true, sinceMs: 0, lingerMs: 0 };
  new Membership({ options, stop, peers, recordCache }).update({ nowMs: 0 }, record);
  return proposed?.members.length === size - 1;
}

test.each([
  [4, 'both others are out of touch', {}, false],
  [4, 'one is still in the old epoch', { heardIn: { m2: 1 } }, false],
  [4, 'one is in the new epoch', { heardIn: { m2: 2 } }, true],
  [4, 'one is on the roster', { roster: ['m2'] }, true],
  [5, 'n stays 2', {}, true],
  [3, 'n stays 1', {}, true],
  [2, 'only the primary remains', {}, true],
])('of %i members, where %s (%j), a stopping one leaves the list: %s', (size, _, known, expected) => {
  expect(leaves(size, known)).toBe(expected);
});

import { expect, test } from 'vitest';
import { renderStatus } from '../../src/cli/status.ts';
import { groupStatusOf } from '../../src/client/group-status.ts';
import { Random } from '../simulator/random.ts';
import { startSource } from '../simulator/strangers.ts';
import { T, World } from '../simulator/world.ts';

/** What `status` prints for a simulated group of three, some timeouts after `harm` got its primary and its replicas. */
function statusAfter(harm, plan = {}, timeouts = 4) {
  const world = new World(new Random(1), { size: 3, supervised: true, persistence: 'rdb', workMs: 100, ...plan }, null);
  if (plan.standby) startSource(world);
  for (const priority of [300, 200, 100]) world.addHost(priority).start();
  world.clients.start();
  world.runFor(5 * T);
  harm(world.hosts, world);
  world.runFor(timeouts * T);
  const answers = world.hosts.flatMap(({ agent }) => agent?.status() ?? []);
  const lines = renderStatus(groupStatusOf('shop', world.store.snapshot.record, answers)).split('\n');
  return { first: lines[0], codes: lines.flatMap((line) => /^! ([\w-]+)/.exec(line)?.[1] ?? []) };
}

const lose =
  (...indexes) =>
  (hosts) =>
    indexes.forEach((index) => hosts[index].powerOff());

test.each([
  ['nothing', lose(), /: m0 is the primary and takes writes\.$/, []],
  ['a replica', lose(2), /: m0 is the primary and takes writes\.$/, ['no-answer']],
  [
    'the primary and a replica',
    lose(0, 1),
    /: NO WRITES.*\. 2 of 3 members do not answer: m0 \(the primary\), m1\.$/,
    ['no-answer', 'no-answer', 'no-quorum'],
  ],
  ['all', lose(0, 1, 2), /: NO MEMBER ANSWERS from here\./, ['no-answer', 'no-answer', 'no-answer']],
])('with %s lost, status begins with the writes and the cause', (_, harm, first, codes) => {
  expect(statusAfter(harm)).toEqual({ first: expect.stringMatching(first), codes });
});

test('the lost replicas come before their effect on a strict primary', () => {
  const { first, codes } = statusAfter(lose(1, 2), { strict: true });
  expect(first).toMatch(/: NO WRITES, as m0 refuses them\. 2 of 3 members do not answer: m1, m2\.$/);
  expect(codes.slice(0, 2)).toEqual(['no-answer', 'no-answer']);
  expect(codes.length).toBe(3);
});

test('a primary whose Redis hangs is not said to take writes', () => {
  const { first } = statusAfter(([{ redis }]) => (redis.frozen = true), {}, 2);
  expect(first).toMatch(/: WRITES MAY FAIL on the primary, m0\. The Redis of m0 does not answer\.$/);
});

test('a store that is down is named beside the lost primary, which it keeps from being replaced', () => {
  const harm = ([primary], { store }) => {
    store.down = true;
    primary.powerOff();
  };
  const { first, codes } = statusAfter(harm, {}, 7);
  expect(first).toMatch(/m0 \(the primary\) does not answer\. The store is out of reach too\.$/);
  expect(codes).toEqual(['no-answer', 'store-unavailable']);
});

test('a primary that is cut off does not speak for the others', () => {
  const harm = (hosts, { store }) => {
    store.down = true;
    lose(1, 2)(hosts);
  };
  expect(statusAfter(harm).first).toMatch(/: NO WRITES on m0, and the others may have a new primary\. 2 of 3 /);
});

test.each([
  ['nothing', lose(), /STANDBY, read-only until promoted\.$/],
  [
    'its source',
    ([{ agent }]) => agent.observe({ kind: 'source', endpoint: { host: 'gone', port: 1 } }),
    /promoted\. m0 is not replicating from the standby's source/,
  ],
  ['its primary and a replica', lose(0, 1), /promoted\. 2 of 3 members do not answer/],
])('a standby that has lost %s says so first', (_, harm, first) => {
  expect(statusAfter(harm, { standby: true }).first).toMatch(first);
});

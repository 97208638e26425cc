import { describe, expect, test } from 'vitest';
import { missingWrites } from '../../src/tools/chaos/write-counts.ts';
import { findingsOf } from '../../src/tools/chaos/findings.ts';
import { renderHtml } from '../../src/tools/chaos/html.ts';
import { FAULTS } from '../../src/tools/chaos/local/faults.ts';
import { FAULT_KINDS } from '../../src/tools/chaos/options.ts';
import { planRound } from '../../src/tools/chaos/local/plan.ts';
import { reportOf } from '../../src/tools/chaos/report.ts';
import { renderText } from '../../src/tools/chaos/text.ts';

const injected = (...faults) => faults.map((fault) => ({ fault, member: 'a', fromMs: 1_000, toMs: 5_000 }));
const [KILL, OUTAGE] = [{ kind: 'kill' }, { kind: 'store-outage' }];
const FREEZE = { kind: 'freeze', disablesAgent: true };
const STOP = { kind: 'restart', planned: true };
const overlap = (old, toMs) => ({ overlaps: [{ members: [old, 'c'], fromMs: 3_000, toMs }] });
const LOSSY = { failovers: [{ lossy: true }] };

function judged(faults, seen = {}, rest = {}) {
  const writeCheck = { lost: [], lostConfirmed: [], overlaps: [], refused: [], ...seen };
  const calm = { failovers: [], vanished: 0, unhealed: null, failureTimeoutMs: 1_000 };
  const findings = findingsOf({ injected: injected(...faults), writeCheck, ...calm, ...rest });
  return findings.map(({ promise, broken }) => `${broken ? 'broken' : 'limit'} ${promise}`).join();
}

describe('a round', () => {
  test.each([
    ['an overlap', [KILL], overlap('a', 5_100), {}, 'broken one-primary'],
    ['a write by a Redis that has just thawed', [FREEZE], overlap('a', 5_100), {}, 'limit one-primary'],
    ['a write long after the thaw', [FREEZE], overlap('a', 6_100), {}, 'broken one-primary'],
    ['an overlap by a member that was not frozen', [FREEZE], overlap('b', 5_100), {}, 'broken one-primary'],
    ['an unconfirmed write lost in a crash', [KILL], { lost: [{}] }, {}, ''],
    ['a confirmed write lost in silence', [FREEZE], { lostConfirmed: [{}] }, {}, 'broken confirmed-writes'],
    ['a confirmed write lost in a lossy failover', [KILL], { lostConfirmed: [{}] }, LOSSY, 'limit confirmed-writes'],
    ['a write lost in a planned move', [STOP], { lost: [{}] }, LOSSY, 'broken planned-moves'],
    ['a write lost in a planned move during a crash', [STOP, KILL], { lost: [{}] }, {}, ''],
    ['old data gone in silence', [KILL], {}, { vanished: 3 }, 'broken no-wipe'],
    ['a write refused over a store outage', [OUTAGE], { refused: [{}] }, {}, 'broken store-outage'],
    ['a failover over a store outage', [OUTAGE], {}, { failovers: [{}] }, 'broken store-outage'],
    ['a write refused after a crash in a store outage', [OUTAGE, KILL], { refused: [{}] }, {}, ''],
    ['a member that cannot be started again', [], { refused: [{}] }, { unhealed: 'It did not.' }, 'broken heals'],
    ['a group that stays down', [KILL], {}, { unhealed: 'It did not.' }, 'broken heals'],
  ])('with %s', (_name, faults, seen, rest, expected) => expect(judged(faults, seen, rest)).toBe(expected));
});

test('writes are missing from a set that has shrunk or gone, and not from one that has grown', () => {
  const counts = (byKey) => new Map(Object.entries(byKey));
  expect(missingWrites(counts({ a: 5, b: 2, c: 1 }), counts({ a: 4, c: 9, d: 1 }))).toBe(3);
});

test('a seed always gives the same faults, reaches all of them, and keeps to the kinds asked for', () => {
  const plans = (seed, kinds) => Array.from({ length: 250 }, (_, round) => planRound(seed, round, kinds, 3));
  const faultsOf = (rounds) => new Set(rounds.flatMap(({ scheduled }) => scheduled.map(({ fault }) => fault)));
  expect(plans(1, FAULT_KINDS)).toEqual(plans(1, FAULT_KINDS));
  expect(plans(1, FAULT_KINDS)).not.toEqual(plans(2, FAULT_KINDS));
  expect(faultsOf(plans(1, FAULT_KINDS))).toEqual(new Set(FAULTS));
  expect([...faultsOf(plans(1, ['wipe']))].map(({ kind }) => kind)).toEqual(['wipe']);
});

test('a broken promise fails the report, and what a member logged stays text', () => {
  const span = { fromMs: 0, toMs: 3_000 };
  const round = {
    ...{ number: 1, ...span, faults: [], failovers: [], outage: span, overlaps: [], healedInMs: null },
    writes: { acknowledged: 1, confirmed: 0, lost: 0, lostConfirmed: 0 },
    findings: [{ promise: 'heals', broken: true, detail: 'It did not.' }],
    log: ['</pre><script>'],
  };
  const setup = { seed: 7, members: ['a'], faults: ['kill'], store: 'file', mode: 'sidecar', failureTimeoutMs: 1_000 };
  const report = reportOf(setup, [round], []);
  expect(report.ok).toBe(false);
  expect(renderText(report)).toMatch(/It heals +BROKEN in #1[^]*--seed 7/);
  expect(renderText(report)).toMatch(/hot path +not tested/);
  expect(renderHtml(report)).toContain('&#60;/pre&#62;&#60;script&#62;');
});

import { describe, expect, test } from 'vitest';
import { auditProxiedWrites } from '../../src/tools/chaos/proxied/audit.ts';
import { proxiedFindingsOf, proxiedTotalsOf } from '../../src/tools/chaos/proxied/findings.ts';
import { StatedLimits } from '../../src/tools/chaos/proxied/stated-limits.ts';

const UNKNOWN = Symbol('no reply');

/** Writes to one key, whose ids are w0, w1 and so on. `held` is the set's members, or the key's value. */
function audited(name, replies, held) {
  const writes = replies.map((reply, at) => ({
    ...{ name, key: 'k', id: `w${at}`, proxy: 'p', fromMs: at, toMs: at + 1 },
    ...(reply === UNKNOWN ? { outcome: 'unknown' } : { outcome: 'answered', reply }),
  }));
  return auditProxiedWrites(writes, { set: new Set(name === 'SADD' ? held : []), values: new Map([['k', held]]) });
}

describe('the audit', () => {
  test.each([
    ['a set that is whole', 'SADD', [1, UNKNOWN, 1], ['w0', 'w2'], {}],
    ['a member that is gone', 'SADD', [1, 1], ['w0'], { lost: 1 }],
    ['a member that was there already', 'SADD', [1, 0], ['w0', 'w1'], { doneTwice: 1 }],
    ['an unanswered increment that was done', 'INCR', [1, UNKNOWN, 3], '3', {}],
    ['an unanswered increment that was not', 'INCR', [1, UNKNOWN, 2], '2', {}],
    ['a counter that ends too low', 'INCR', [1, 2, 3], '1', { lost: 2 }],
    ['a counter that is gone', 'INCR', [1], null, { lost: 1 }],
    ['a counter that went back', 'INCR', [1, 2, 2, 3], '3', { lost: 1, valuesGivenTwice: 1 }],
    ['a counter that skipped a value', 'INCR', [1, 3], '3', { doneTwice: 1 }],
    ['a lock that one of two got', 'SET', ['OK', null], 'w0', {}],
    ['a lock whose holder got no answer', 'SET', [UNKNOWN, null], 'w0', {}],
    ['a lock that is gone', 'SET', ['OK'], null, { lost: 1 }],
    ['a lock that both got', 'SET', ['OK', 'OK'], 'w1', { lost: 1, locksGrantedTwice: 1 }],
    ['a lock that its holder was refused', 'SET', [null], 'w0', { doneTwice: 1 }],
  ])('of %s', (_name, command, replies, held, expected) => {
    const totals = proxiedTotalsOf({ audit: audited(command, replies, held), disturbances: [], waits: [] });
    expect(totals).toMatchObject({ lost: 0, doneTwice: 0, valuesGivenTwice: 0, locksGrantedTwice: 0, ...expected });
  });
});

describe('a round with proxies', () => {
  const fault = (description, rest) => ({ fault: description, member: 'a', fromMs: 0, toMs: 8_000, ...rest });
  const KILL = fault({ kind: 'kill' });
  const SWITCH = fault({ kind: 'switchover', planned: true }, { member: null });
  const STOP = fault({ kind: 'restart', planned: true });
  const FREEZE = fault({ kind: 'freeze', freezesRedis: true });
  const cut = (proxy) => fault({ kind: 'partition' }, { proxiesHit: [proxy] });
  const killProxy = (proxy) => fault({ kind: 'proxy' }, { proxiesHit: [proxy] });

  const LOSS = { audit: audited('SADD', [1, 1], []) };
  const CLOSED = { disturbances: [{ proxy: 'p', kind: 'closed', detail: '' }] };
  const waited = (toMs, servedFromMs = toMs) => ({
    waits: [{ proxy: 'p', fromMs: 0, toMs }],
    served: [{ fromMs: servedFromMs, toMs: 60_000 }],
  });
  const firstOnly = ({ fromMs }) => (fromMs === 0 ? 'lossy' : null);

  test.each([
    ['a loss in silence', [KILL], LOSS, 'broken durable-writes'],
    ['a loss in a lossy failover', [KILL], { ...LOSS, limitCovering: () => 'lossy' }, 'limit durable-writes'],
    ['a loss with no voter', [KILL], { ...LOSS, limitCovering: () => 'no-voter' }, 'limit durable-writes'],
    ['one more after it', [KILL], { ...LOSS, limitCovering: firstOnly }, 'broken durable-writes,limit durable-writes'],
    ['a planned loss', [STOP], { ...LOSS, limitCovering: () => 'lossy' }, 'limit durable-writes,broken planned-moves'],
    ['a write done twice', [KILL], { audit: audited('INCR', [2], '2') }, 'broken never-twice'],
    ['a connection closed by a crash', [KILL], CLOSED, ''],
    ['one closed by a switchover', [SWITCH], CLOSED, 'broken unseen-moves'],
    ['one closed as a member stops', [STOP], CLOSED, 'broken unseen-moves'],
    ['one closed as two members stop', [STOP, STOP], CLOSED, ''],
    ['one closed as all members stop', [{ ...STOP, member: null }], CLOSED, ''],
    ['one closed as its proxy is killed', [SWITCH, killProxy('p')], CLOSED, ''],
    ['one closed as another proxy is killed', [SWITCH, killProxy('q')], CLOSED, 'broken unseen-moves'],
    ['one closed over a store outage', [fault({ kind: 'store-outage' })], CLOSED, 'broken store-outage'],
    ['a wait for a new primary', [cut('q')], waited(2_100, 2_000), ''],
    ['a wait that outlasts the election', [cut('q')], waited(4_000, 2_000), 'broken no-hang'],
    ['such a wait on the side that is cut off', [cut('p')], waited(5_100, 2_000), ''],
    ['a wait there past the limit', [cut('p')], waited(7_000, 2_000), 'broken no-hang'],
    ['a long wait on a frozen primary', [FREEZE], waited(8_000), ''],
    ['a wait on it when there is a new one', [FREEZE], waited(8_000, 2_000), 'broken no-hang'],
  ])('with %s', (_name, injected, seen, expected) => {
    const calm = { audit: audited('SADD', [], []), disturbances: [], waits: [], served: [], limitCovering: () => null };
    const findings = proxiedFindingsOf({ ...calm, injected, failureTimeoutMs: 1_000, ...seen });
    expect(findings.map(({ promise, broken }) => `${broken ? 'broken' : 'limit'} ${promise}`).join()).toBe(expected);
  });
});

describe('a stated limit covers', () => {
  const record = (revision, standing, history = []) => ({
    revision,
    state: 'serving',
    roster: [{ standing }],
    history,
  });
  const write = (atMs) => ({ fromMs: atMs, toMs: atMs + 1 });

  test('writes from before a lossy failover, and none from after it', () => {
    const [limits, nowMs] = [new StatedLimits(), performance.now()];
    const history = [
      { lossy: true, atMs: Date.now() - 10_000 },
      { lossy: false, atMs: Date.now() },
    ];
    limits.observe(record(1, 'voter', history), nowMs);
    expect([15_000, 5_000].map((agoMs) => limits.covering(write(nowMs - agoMs)))).toEqual(['lossy', null]);
  });

  test('writes while there was no voter, whatever a member with an old record says', () => {
    const [limits, nowMs] = [new StatedLimits(), performance.now()];
    limits.observe(record(2, 'learner'), nowMs - 10_000);
    limits.observe(record(1, 'voter'), nowMs);
    expect(limits.covering(write(nowMs + 60_000))).toBe('no-voter');
    limits.observe(record(3, 'voter'), nowMs);
    const covered = [-15_000, -5_000, 60_000].map((offsetMs) => limits.covering(write(nowMs + offsetMs)));
    expect(covered).toEqual([null, 'no-voter', null]);
  });
});

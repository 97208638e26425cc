import { expect, test } from 'vitest';
import { FAILOVER_CAUSES } from '../../src/core/model/record.ts';
import { expose } from '../../src/features/metrics/expose.ts';
import { FailoverMetrics } from '../../src/features/metrics/failovers.ts';
import { read } from './examples.ts';

const change = (epoch, cause, lossy = false) => ({ epoch, cause, lossy, durationMs: 250, atMs: epoch * 1000 });

test('counts each change once, but none from before the agent started', async () => {
  const history = [change(1, 'founding'), change(2, 'crash', true), change(4, 'crash'), change(5, 'new"cause', true)];
  const failovers = new FailoverMetrics();
  // The fourth is a record that was rolled back.
  for (const length of [2, 3, 3, 2, 4]) failovers.onRecord({ groupId: 'g', history: history.slice(0, length) });
  const { body } = await expose(failovers.metrics({ history }), {});
  expect(body.replaceAll('redis_autopilot_', '').split('\n')).toEqual(
    expect.arrayContaining([
      'failovers_total{cause="crash"} 1',
      'failovers_total{cause="silence"} 0',
      'failovers_total{cause="new\\"cause"} 1',
      'failover_duration_seconds_total{cause="crash"} 0.25',
      'lossy_failovers_total 1',
      'last_lossy_failover_timestamp_seconds 5',
    ]),
  );
});

test('each cause that the core has is counted from 0, and is in the manual', () => {
  const causes = [...FAILOVER_CAUSES];
  const counted = new FailoverMetrics().metrics(null)[0].read();
  expect(counted.map(({ labels }) => labels.cause).sort()).toEqual(causes.sort());
  expect(causes.filter((cause) => !read('docs/monitoring.md').includes(`\`${cause}\``))).toEqual([]);
});

test('counts what a failover discarded when the old primary rejoins, and only what is new', async () => {
  const failovers = new FailoverMetrics();
  // The first figure is from before this agent's time, and the fourth record was rolled back.
  for (const bytes of [undefined, 100, 100, undefined, 130]) {
    const history = [
      { ...change(1, 'silence'), discardedBytes: 7 },
      { ...change(2, 'silence'), discardedBytes: bytes },
    ];
    failovers.onRecord({ groupId: 'g', history });
  }
  expect((await expose(failovers.metrics(null), {})).body).toContain('\nredis_autopilot_discarded_bytes_total 130\n');
});

test.each([
  ['a restore was asked for', 0],
  ['the Redis of redis-0 exited', 1],
])('a restore because %s counts as %i lossy failovers', async (reason, count) => {
  const history = [change(0, 'founding'), { ...change(1, 'restore', true), reason }];
  const failovers = new FailoverMetrics();
  for (const length of [1, 2]) failovers.onRecord({ groupId: 'g', history: history.slice(0, length) });
  const { body } = await expose(failovers.metrics({ history }), {});
  expect(body).toContain(`\nredis_autopilot_lossy_failovers_total ${count}\n`);
  expect(body).toContain(`\nredis_autopilot_last_lossy_failover_timestamp_seconds ${count}\n`);
});

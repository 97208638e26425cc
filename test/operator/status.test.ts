// What a RedisGroup tells of its members. The API server is real, and stage.ts stands in for the kubelet and the agents.
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { RESTORE_REQUESTED } from '../../src/core/model/role-change.ts';
import { electionFor, opened } from '../../src/core/model/transitions.ts';
import { membersOf } from '../../src/operator/plan/members.ts';
import { sharedStore } from '../support/shared.ts';
import { conditionOf, openCluster } from './cluster.ts';
import { Stage } from './stage.ts';

// They mostly wait.
vi.setConfig({ maxConcurrency: 5 });

let cluster, operator;
beforeAll(async () => {
  cluster = await openCluster(await sharedStore('kubernetes'), 'operator-status');
  await cluster.install();
  operator = await cluster.launchOperator();
});
afterAll(() => operator?.kill());

const annotate = (pod, key, value) =>
  cluster.patch('Pod', pod, { metadata: { annotations: { [`redis-autopilot/${key}`]: value } } });
const membersIn = async (name) => (await cluster.get('RedisGroup', name)).status.members;
const eventsOf = async (name, pattern) =>
  (await cluster.events(name))
    .map(({ type, reason, message }) => `${type} ${reason}: ${message}`)
    .filter((line) => pattern.test(line));

describe.concurrent('the status', () => {
  test('lists each member with its role and lag, and names an OOM kill', async ({ expect }) => {
    await Stage.open(cluster, 'listed');
    await annotate('listed-1', 'lag-seconds', '0');
    await annotate('listed-2', 'lag-seconds', '30');
    const [version, ready] = ['Redis 7.2.11', true];
    await expect
      .poll(() => membersIn('listed'))
      .toEqual([
        { name: 'listed-0', role: 'primary', ready, version },
        { name: 'listed-1', role: 'replica', ready, version, lagSeconds: 0 },
        { name: 'listed-2', role: 'replica', ready, version, lagSeconds: 30 },
      ]);

    async function kill(finishedAt, state, isReady) {
      const lastState = { terminated: { reason: 'OOMKilled', exitCode: 137, finishedAt } };
      const containerStatuses = [{ name: 'redis', restartCount: 1, state, lastState }];
      const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False', lastTransitionTime: finishedAt }];
      await cluster.patch('Pod', 'listed-2/status', { status: { containerStatuses, conditions } });
    }
    await kill('2026-01-01T00:00:00Z', { running: {} }, true);
    const lastOomKill = { container: 'redis', time: '2026-01-01T00:00:00Z' };
    await expect.poll(async () => (await membersIn('listed'))[2]).toMatchObject({ ready, lastOomKill });
    await kill('2026-01-02T00:00:00Z', { waiting: { reason: 'CrashLoopBackOff' } }, false);
    const resource = await cluster.reported('listed', 'MemberDown');
    expect(conditionOf(resource, 'Stalled').message).toMatch(
      /^listed-2 keeps exiting. It ran out of memory.*memory limit/,
    );
    expect(resource.status.members[2]).not.toHaveProperty('lagSeconds');
    await expect.poll(() => eventsOf('listed', /^Warning OOMKilled: listed-2 .*container redis/)).toHaveLength(2);
  });

  test('warns of each failover with its cause, and of no switchover or requested restore', async ({ expect }) => {
    const stage = await Stage.open(cluster, 'moved');
    const elect = (record, cause, reason, to) => stage.elected(opened(record, electionFor(cause, reason)), to);
    // The operator sees only the last of these records.
    const crashed = elect(await stage.record(), 'crash', 'its Redis exited', 'moved-1');
    const silent = elect(crashed, 'silence', 'moved-1 fell silent', 'moved-2');
    await stage.write(elect(silent, 'switchover', 'a switchover was asked for', 'moved-0'));
    await expect
      .poll(async () => (await eventsOf('moved', /^Warning/)).sort())
      .toEqual([
        'Warning Failover: moved-1 is primary in epoch 2: its Redis exited.',
        'Warning Failover: moved-2 is primary in epoch 3: moved-1 fell silent.',
      ]);

    // No member is ready while a large backup loads, and that may take long.
    const restoring = opened(await stage.record(), electionFor('restore', RESTORE_REQUESTED));
    await stage.write({ ...restoring, request: { id: 'a', kind: 'restore', to: 'moved-0' } });
    const setReady = (status) =>
      cluster.patch('Pod', 'moved-1/status', {
        status: { conditions: [{ type: 'Ready', status, lastTransitionTime: '2020-01-01T00:00:00Z' }] },
      });
    await setReady('False');
    await cluster.reported('moved', 'Restoring');
    await stage.record();
    const restored = stage.elected(restoring, 'moved-0');
    await stage.write({ ...restored, history: restored.history.with(-1, { ...restored.history.at(-1), lossy: true }) });
    await expect.poll(() => eventsOf('moved', /^Normal Restored/)).toHaveLength(1);
    // The replicas have yet to sync the restored data.
    expect(conditionOf(await cluster.get('RedisGroup', 'moved'), 'Ready').reason).toBe('WaitingForMember');
    await setReady('True');
    await cluster.reported('moved', 'Ready');
    expect(await eventsOf('moved', /^Warning/)).toHaveLength(2);
  });

  test('is neither Ready nor Available while the primary is unpublished, and an edit still rolls out', async () => {
    const stage = await Stage.open(cluster, 'hidden', { replicas: 2 });
    await annotate('hidden-0', 'unpublished', 'The slice was refused.');
    const resource = await cluster.reported('hidden', 'PrimaryUnpublished');
    expect(conditionOf(resource, 'Stalled').message).toContain('hidden-0. The slice was refused.');
    expect(conditionOf(resource, 'Available')).toMatchObject({ status: 'False', reason: 'PrimaryUnpublished' });
    expect(await stage.change({ redis: { config: 'hz 20' } })).toContain('switch to 1');
    expect(conditionOf(stage.resource, 'Available').status).toBe('True');
  });

  test('reports versions that differ outside a rollout, by more than a patch', async ({ expect }) => {
    const stage = await Stage.open(cluster, 'mixed', { replicas: 2 });
    await annotate('mixed-1', 'server', 'Redis 7.2.12');
    await expect.poll(async () => (await membersIn('mixed'))[1].version).toBe('Redis 7.2.12');
    expect(await eventsOf('mixed', /^Warning/)).toEqual([]);
    await annotate('mixed-1', 'server', 'Redis 8.8.0');
    const { message } = conditionOf(await cluster.reported('mixed', 'MixedVersions'), 'Stalled');
    expect(message).toMatch(/^mixed-0 runs Redis 7.2.11, mixed-1 runs Redis 8.8.0.*redis.image.*Redis 8.8.0 or later/);
    await stage.change({ redis: { image: 'redis:8.8.0' } });
    expect(await eventsOf('mixed', /^Warning/)).toHaveLength(1);
  });
});

test('a pod that outlasts its grace period is taken for one on a lost node', () => {
  const metadata = { name: 'lost-0', deletionTimestamp: '2026-01-01T00:00:00Z' };
  const pod = { metadata, spec: { nodeName: 'worker-7' }, status: {} };
  const reasonAt = (time) => membersOf('lost', [pod], undefined, null, Date.parse(time))[0].stuckReason;
  expect(reasonAt('2026-01-01T00:00:30Z')).toBeUndefined();
  expect(reasonAt('2026-01-01T00:02:00Z')).toMatch(/taint node worker-7 .*out-of-service.*runbook.md#a-node-is-lost/);
});

test('an unready member has 10 minutes from the end of a restore, but not from a failover', () => {
  const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: '2026-01-01T00:00:00Z' }];
  const pod = { metadata: { name: 'slow-0' }, spec: {}, status: { conditions } };
  const reasonAt = (time, cause) => {
    const record = { history: [{ cause, atMs: Date.parse('2026-01-01T01:00:00Z') }] };
    return membersOf('slow', [pod], undefined, record, Date.parse(time))[0].stuckReason;
  };
  expect(reasonAt('2026-01-01T01:09:00Z', 'restore')).toBeUndefined();
  expect(reasonAt('2026-01-01T01:11:00Z', 'restore')).toMatch(/^has not been ready for 10 minutes/);
  expect(reasonAt('2026-01-01T01:09:00Z', 'crash')).toMatch(/^has not been ready for 10 minutes/);
});

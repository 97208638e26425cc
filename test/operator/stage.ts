// Plays Kubernetes's controllers and the agents for one group on a bare API server, slowly enough that an operator
// which does not wait is caught. It keeps a transcript of what the operator had them do. test/e2e has the real ones.
import { setTimeout as sleep } from 'node:timers/promises';
import { claimed, electionFor, founded, opened, answered } from '../../src/core/model/transitions.ts';
import { sharedSettingsOf, withValue } from '../../src/adapters/formats/group-settings.ts';
import { checksumOf } from '../../src/operator/cluster/writes.ts';
import { leaseOf, storedRecordOf } from '../../src/adapters/store/kubernetes/lease.ts';
import { conditionOf } from './cluster.ts';

const BEAT_MS = 80;
const LIMIT_MS = 90_000;
/** It keeps a deleted pod for a beat, as its grace period would. */
const STOPPING = 'example.com/stopping';
const LONG_AGO = '2020-01-01T00:00:00Z';

const addressOf = (name) => ({ name, host: name, redisPort: 6379, httpPort: 8008, sentinelPort: 0 });
const voter = (name) => ({ name, runId: name, standing: 'voter' });
const versionIn = (image) => /\d+\.\d+\.\d+$/.exec(image)?.[0];

export class Stage {
  transcript = [];
  /** Why the agents refuse switchovers, if they do. */
  refusal = null;

  constructor(cluster, name) {
    Object.assign(this, { cluster, name });
  }

  static async open(cluster, name, spec = {}) {
    const stage = new Stage(cluster, name);
    await cluster.declare(name, { ...spec, redis: { image: 'redis:7.2.11', ...spec.redis } });
    await stage.playUntil('Ready');
    return stage;
  }

  /** Changes the spec, plays until the operator gives this reason, and gives the transcript since the last time. */
  async change(spec, reason = 'Ready') {
    await this.cluster.patch('RedisGroup', this.name, { spec });
    return this.playUntil(reason);
  }

  async playUntil(reason) {
    const deadlineMs = performance.now() + LIMIT_MS;
    for (let calm = 0; calm < 3; await sleep(BEAT_MS)) {
      const moved = await this.beat().catch((error) => {
        if (!error.message.includes('gave 409')) throw error;
        return true;
      });
      const { metadata, status } = (this.resource = await this.cluster.get('RedisGroup', this.name));
      this.ready = conditionOf(this.resource, 'Ready');
      calm =
        !moved && this.ready?.reason === reason && status.observedGeneration === metadata.generation ? calm + 1 : 0;
      if (performance.now() > deadlineMs)
        throw new Error(`No ${reason}: ${JSON.stringify([this.ready, this.transcript])}`);
    }
    return this.transcript.splice(0).map((line) => line.replaceAll(`${this.name}-`, ''));
  }

  /** Plays for a group that no operator keeps, until nothing moves. */
  async playAlone() {
    while (await this.beat());
    this.transcript.length = 0;
  }

  async record() {
    this.lease = await this.cluster.get('Lease', this.name);
    return storedRecordOf(this.lease ?? undefined, 'the Lease').record;
  }

  /** A compare-and-set on the record that was last read. */
  async write(record, line) {
    const labels = { 'app.kubernetes.io/managed-by': 'redis-autopilot' };
    const metadata = { name: this.name, labels, resourceVersion: this.lease?.metadata.resourceVersion };
    if (this.lease) await this.cluster.patch('Lease', this.name, leaseOf(record, metadata));
    else await this.cluster.apply(leaseOf(record, metadata));
    if (line) this.transcript.push(line);
    return true;
  }

  /** Makes at most one move, and tells whether it did. */
  async beat() {
    const set = await this.cluster.get('StatefulSet', this.name);
    if (!set) return true;
    if (set.status.observedGeneration !== set.metadata.generation) {
      const updateRevision = checksumOf(set.spec.template).slice(0, 10);
      const status = { observedGeneration: set.metadata.generation, updateRevision };
      return this.cluster.patch('StatefulSet', `${this.name}/status`, { status });
    }
    const pods = await this.cluster.list('Pod', `?labelSelector=redis-autopilot/group=${this.name}`);
    const record = await this.record();
    const isOutdated = ({ metadata }) => metadata.labels['controller-revision-hash'] !== set.status.updateRevision;
    if (set.spec.updateStrategy.type !== 'OnDelete' && pods.some(isOutdated)) {
      throw new Error('Kubernetes would restart the pods by their numbers.');
    }
    return (record && (await this.answer(record))) || (await this.tend(set, pods, record)) || this.runCheck();
  }

  async runCheck() {
    const selector = `app.kubernetes.io/instance=${this.name},!redis-autopilot/group&fieldSelector=status.phase=Pending`;
    const [check] = await this.cluster.list('Pod', `?labelSelector=${selector}`);
    if (!check) return false;
    const { metadata, spec } = check;
    const { image } = spec.containers[0];
    const state = versionIn(image)
      ? { terminated: { exitCode: 0, message: `Redis server v=${versionIn(image)} sha=00000000:0` } }
      : { waiting: { reason: 'ImagePullBackOff' } };
    const status = { phase: 'Running', containerStatuses: [{ name: 'check', restartCount: 0, state }] };
    return this.cluster.patch('Pod', `${metadata.name}/status`, { status });
  }

  answer(record) {
    const shared = sharedSettingsOf(record);
    if (shared.proposal) {
      const { id, name, value } = shared.proposal;
      const refusal = value === 'nonsense' ? 'ERR invalid argument' : null;
      const next = { ...(refusal ? shared : withValue(shared, name, value)), proposal: null };
      const redisSettings = { ...next, verdict: { id, by: record.primary.name, refusal } };
      return this.write({ ...record, redisSettings }, `${refusal ? 'refuse' : 'set'} ${name}`);
    }
    if (!record.request) return false;
    if (this.refusal) return this.write(answered(record, false, this.refusal), 'refuse switchover');
    const to = record.request.to ?? record.roster.map(({ name }) => name).sort()[0];
    return this.write(this.elected(opened(record, electionFor('switchover', '')), to), `switch to ${to}`);
  }

  elected(record, name) {
    const { epoch, primary, roster, floor, timeoutMs, election } = record;
    const others = [...roster, ...(primary ? [voter(primary.name)] : [])].filter((entry) => entry.name !== name);
    const change = { epoch, atMs: Date.now(), from: null, to: name, ...election, durationMs: 0, lossy: false };
    const next = { name, runId: name, epoch, firstOffset: 0 };
    return claimed(record, { primary: next, floor, roster: others, timeoutMs, change });
  }

  async tend(set, pods, record) {
    const { cluster } = this;
    const names = Array.from({ length: set.spec.replicas }, (_, number) => `${this.name}-${number}`);
    const isListed = (name) => record?.roster.some((entry) => entry.name === name);

    const stopping = pods.find(({ metadata }) => metadata.deletionTimestamp)?.metadata.name;
    if (isListed(stopping))
      return this.write({ ...record, roster: record.roster.filter(({ name }) => name !== stopping) });
    if (stopping) {
      this.transcript.push(`stop ${stopping}${stopping === record?.primary.name ? ', the primary' : ''}`);
      return cluster.patch('Pod', stopping, { metadata: { finalizers: null } });
    }
    const surplus = pods.filter(({ metadata }) => !names.includes(metadata.name));
    if (surplus.length > 0) return Promise.all(surplus.map(({ metadata }) => cluster.remove('Pod', metadata.name)));
    const missing = names.filter((name) => !pods.some(({ metadata }) => metadata.name === name));
    if (missing.length > 0) return Promise.all(missing.map((name) => this.createPod(set, name)));
    const pending = pods.filter(({ status }) => status.phase === 'Pending');
    if (pending.length > 0) return Promise.all(pending.map((pod) => this.startPod(pod)));

    const [first, ...rest] = pods.filter(({ status }) => status.conditions[0].status === 'True');
    if (!first) return false;
    if (!record) return this.write(this.elected(founded('id', addressOf(names[0]), 2000), names[0]));
    // A pod is ready here before it is a voter, so that the operator must go by both.
    const joining = [first, ...rest]
      .map(({ metadata }) => metadata.name)
      .filter((name) => name !== record.primary.name && !isListed(name));
    if (joining.length === 0) return false;
    return this.write({ ...record, roster: [...record.roster, ...joining.map(voter)] }, `${joining} in sync`);
  }

  createPod({ spec: { template }, status }, name) {
    const { image } = template.spec.containers[0];
    const metadata = {
      name,
      finalizers: [STOPPING],
      labels: { ...template.metadata.labels, 'controller-revision-hash': status.updateRevision },
      annotations: {
        ...template.metadata.annotations,
        'redis-autopilot/agent': '1.0.0',
        'redis-autopilot/server': `Redis ${versionIn(image)}`,
      },
    };
    const containers = template.spec.containers.map(({ name, image, env }) => ({ name, image, env }));
    const body = { metadata, spec: { serviceAccountName: template.spec.serviceAccountName, containers } };
    return this.cluster.call('POST', this.cluster.pathOf('Pod'), { body });
  }

  /** A pod with the annotation `broken` keeps exiting. */
  startPod({ metadata: { name, annotations } }) {
    const state = annotations.broken ? { waiting: { reason: 'CrashLoopBackOff' } } : { running: {} };
    const status = {
      phase: 'Running',
      conditions: [{ type: 'Ready', status: annotations.broken ? 'False' : 'True', lastTransitionTime: LONG_AGO }],
      containerStatuses: [{ name: 'redis', restartCount: 0, state }],
    };
    return this.cluster.patch('Pod', `${name}/status`, { status });
  }
}

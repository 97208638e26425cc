import { randomBytes } from 'node:crypto';
import { afterAll, afterEach, beforeAll } from 'vitest';
import { openApi } from './api.ts';
import { startClient } from './client.ts';
import { IMAGES, isWhole, run, until } from './shell.ts';

/** For `node -e`, followed by a host: prints the metrics of the exporter there. */
export const SCRAPE = 'fetch(`http://${process.argv[1]}:9121/metrics`).then((reply) => reply.text()).then(console.log)';

/** A namespace that enforces the restricted Pod Security level, for one group and the tests of one file or suite. */
export function useNamespace(group) {
  const space = new Namespace(group);
  beforeAll(() => space.create('restricted'));
  afterEach(async ({ task }) => {
    if (task.result?.state === 'fail') console.log(await space.evidence());
  });
  afterAll(() => space.remove());
  return space;
}

export class Namespace {
  name = `autopilot-e2e-${randomBytes(3).toString('hex')}`;
  api = null;
  client = null;

  constructor(group) {
    this.group = group;
  }

  kubectl = (...args) => run('kubectl', ['-n', this.name, ...args]);
  apply = (input) => run('kubectl', ['-n', this.name, 'apply', '-f', '-'], { input });
  get = (kind, name) => this.api.get(kind, name);
  members = async () =>
    (await this.get('pods')).items.filter(({ metadata }) => metadata.labels?.['redis-autopilot/group']);
  execIn = (pod) => ['kubectl', '-n', this.name, 'exec', '-i', pod, '--'];
  helm = (...args) => run('helm', ['-n', this.name, ...args]);

  async create(level) {
    // The default context could be anybody's production.
    if (!process.env.KUBECONFIG) throw new Error('Set KUBECONFIG to the cluster that these tests may use.');
    const metadata = { name: this.name, labels: { 'pod-security.kubernetes.io/enforce': level } };
    await this.apply(JSON.stringify({ apiVersion: 'v1', kind: 'Namespace', metadata }));
    // A pod with no request gets next to no processor while a pod that has one is busy, so all get the same small one.
    const limits = [{ type: 'Container', defaultRequest: { cpu: '20m' } }];
    await this.apply(
      JSON.stringify({ apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'even' }, spec: { limits } }),
    );
    this.api = await openApi(this.name);
    await until('the default service account', () => this.get('serviceaccounts', 'default'));
  }

  async remove() {
    this.client?.stop();
    if (!this.api) return;
    this.api.close();
    await this.kubectl('delete', 'namespace', this.name, '--wait=false');
  }

  /** Installs or upgrades the chart. Requests are dropped, so that several groups fit on one small node. */
  deploy(values = {}, chart = 'charts/redis-autopilot') {
    const base = {
      image: IMAGES.autopilot,
      redis: { image: IMAGES.redis, resources: { requests: null } },
      resources: { requests: null },
      ...(values.proxy && { proxy: { resources: { requests: null } } }),
      persistence: { size: '1Gi' },
      readinessProbe: { periodSeconds: 1 },
    };
    const args = ['-n', this.name, 'upgrade', '--install', this.group, chart, '-f', '-'];
    const merged = (key) => base[key] && { [key]: { ...base[key], ...values[key] } };
    const input = JSON.stringify({ ...base, ...values, ...merged('redis'), ...merged('proxy') });
    return run('helm', args, { input });
  }

  /** Starts a pod that only waits for commands. */
  async idlePod(name, container, spec) {
    const containers = [{ name, command: ['sleep', '3600'], imagePullPolicy: 'IfNotPresent', ...container }];
    const pod = { containers, terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, ...spec };
    await this.apply(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: pod }));
    await until(`the pod ${name}`, async () => isReady(await this.get('pods', name)));
  }

  /**
   * Waits until the deleted pods are gone. kubectl's own wait goes by name, and may take a StatefulSet's new pod for the
   * old one.
   */
  async deletePods(...selection) {
    const uids = async (...which) => {
      const lines = await this.kubectl('get', 'pods', ...which, '--no-headers', '-o', 'custom-columns=:metadata.uid');
      return lines.split(/\s+/);
    };
    const deleted = await uids(...selection);
    await this.kubectl('delete', 'pods', ...selection, '--wait=false');
    await until('the pods to go', async () => !(await uids()).some((uid) => deleted.includes(uid)));
  }

  async password(group = this.group) {
    return Buffer.from((await this.get('secrets', group)).data.password, 'base64').toString();
  }

  async startClientPod(name = 'client', image = IMAGES.autopilot) {
    const securityContext = {
      runAsUser: 999,
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    await this.idlePod(name, { image, securityContext });
  }

  async startClient() {
    await this.startClientPod();
    this.client = await startClient(this.execIn('client'), `${this.group}-primary`, await this.password());
  }

  async record() {
    const { metadata } = await this.get('leases', this.group);
    return JSON.parse(metadata.annotations['redis-autopilot/record']);
  }

  async primary() {
    return (await this.record()).primary.name;
  }

  async switchTo(name) {
    if ((await this.primary()) !== name)
      await this.kubectl('exec', name, '--', 'redis-autopilot', 'switchover', '--to', name);
  }

  /** Waits until just `size` pods exist, all up to date, ready and in the group, and gives the record. */
  settled(size = 3) {
    return until(`${size} settled members`, async () => {
      const { metadata, status } = await this.get('statefulsets', this.group);
      const pods = await this.members();
      const record = await this.record();
      const isSettled = (pod) =>
        !pod.metadata.deletionTimestamp &&
        pod.metadata.labels['controller-revision-hash'] === status.updateRevision &&
        isReady(pod) &&
        record.members.some(({ name, host }) => name === pod.metadata.name && host === pod.status.podIP);
      const current = status.observedGeneration === metadata.generation;
      return current && pods.length === size && pods.every(isSettled) && isWhole(record, size) && record;
    });
  }

  /** Waits until every copy of the proxy is up to date and ready. */
  proxyReady() {
    return this.kubectl('rollout', 'status', `deployment/${this.group}-proxy`);
  }

  /** Does something to the group, waits for it to settle, and gives the client's verdict and the changes of primary. */
  async step(name, action, size = 3) {
    const before = await this.record();
    await action(before.primary.name);
    const after = await this.settled(size);
    const changes = after.history.filter(({ epoch }) => epoch > before.epoch);
    const moves = changes.map(({ from, to, cause }) => `${from} to ${to} (${cause})`).join(', ');
    return { ...(await this.client.verdict(`${name} [${moves || 'same primary'}]`)), changes };
  }

  async evidence() {
    const selector = `redis-autopilot/group=${this.group}`;
    const commands = [
      ['get', 'pods,endpointslices', '-o', 'wide'],
      ['logs', '-l', 'app.kubernetes.io/component=operator', '--tail=60'],
      ['get', 'lease', this.group, '-o', 'yaml'],
      ['get', 'events', '--field-selector', 'type=Warning'],
      ['logs', '-l', selector, '--all-containers', '--prefix', '--tail=60', '--ignore-errors'],
      ['logs', '-l', 'redis-autopilot/proxy-of', '--prefix', '--tail=60', '--ignore-errors'],
    ];
    const outputs = await Promise.all(commands.map((args) => this.kubectl(...args).catch(String)));
    return outputs.join('\n\n');
  }
}

export function isReady(pod) {
  return pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
}

// A real API server with no controllers, and the operator as it ships, with the rights that its manifests give it.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Agent, request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { neutralEnv } from '../../src/tools/lab/group-options.ts';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { KINDS } from '../../src/operator/cluster/objects.ts';
import { ApiServerConfig } from '../../src/adapters/kubernetes/client-node/config.ts';
import { bundle } from '../support/shared.ts';

const APPLY = 'application/apply-patch+yaml';

export async function printed(...args) {
  const { stdout } = await promisify(execFile)(process.execPath, [await bundle(), 'operator', ...args]);
  return parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS());
}

export function conditionOf(resource, type) {
  return resource.status?.conditions?.find((condition) => condition.type === type);
}

/** An administrator's view of one namespace. */
export async function openCluster(store, namespace) {
  const access = await ApiServerConfig.load(await store.adminEnv(), 'test');
  const credentials = {};
  await access.applyToHTTPSOptions(credentials);
  const { headers, ...tls } = credentials;
  // A handshake for each call would take most of these tests' time.
  const agent = new Agent({ keepAlive: true });
  const admin = adminOf(access.url.origin, headers.Authorization.replace('Bearer ', ''), { ...tls, agent });
  const call = async (...args) => JSON.parse(await admin(...args));

  function pathOf(kind, name = '', { apiVersion, plural = `${kind.toLowerCase()}s` } = KINDS[kind]) {
    const scope = /^(Cluster|Custom|Namespace)/.test(kind) ? '' : `/namespaces/${namespace}`;
    return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}${name && `/${name}`}`;
  }
  const apply = (body, query = '') =>
    call(
      'PATCH',
      `${pathOf(body.kind, body.metadata.name, KINDS[body.kind] ?? body)}?fieldManager=test&force=true${query}`,
      {
        body,
        contentType: APPLY,
      },
    );
  const get = async (kind, name) => {
    const object = await call('GET', pathOf(kind, name), { allow: 404 });
    return object.kind === 'Status' ? null : object;
  };
  const declare = (name, spec, query) =>
    apply({ apiVersion: KINDS.RedisGroup.apiVersion, kind: 'RedisGroup', metadata: { name }, spec }, query);

  /** Every request of an operator passes through a proxy of its own, which notes it and can hold watches back. */
  async function launchOperator(...args) {
    const account = pathOf('ServiceAccount', 'redis-autopilot-operator');
    const { status } = await call('POST', `${account}/token`, { body: { spec: {} } });
    const operator = { requests: [], log: '', watches: new Set() };
    const proxy = createServer((incoming, outgoing) => {
      const { method, url } = incoming;
      const onward = request(access.url.origin + url, { ...tls, agent, method, headers: incoming.headers }, (reply) => {
        const isWatch = url.includes('watch=true');
        if (!isWatch) operator.requests.push({ method, url, status: reply.statusCode });
        else operator.watches.add(reply);
        outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
        reply.on('data', (bytes) => outgoing.write(bytes)).on('end', () => outgoing.end());
        reply.on('error', () => outgoing.destroy());
      });
      incoming.pipe(onward.on('error', () => outgoing.destroy()));
      outgoing.on('close', () => outgoing.writableEnded || onward.destroy());
    });
    // As long as kube-apiserver keeps an idle connection. Node's own limit is 5 s.
    proxy.keepAliveTimeout = 90_000;
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    const { port } = proxy.address();
    const config = {
      clusters: [{ name: 'lab', cluster: { server: `http://127.0.0.1:${port}` } }],
      users: [{ name: 'lab', user: { token: status.token } }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
      'current-context': 'lab',
    };
    const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
    const KUBECONFIG = join(dir, 'kubeconfig');
    writeFileSync(KUBECONFIG, JSON.stringify(config));

    const child = spawn(process.execPath, [await bundle(), 'operator', 'run', ...args], {
      env: { ...neutralEnv(), KUBECONFIG },
    });
    for (const output of [child.stdout, child.stderr]) output.on('data', (text) => (operator.log += text));
    const exited = once(child, 'exit');
    /** The highest resident memory so far. NaN where there is no /proc. */
    operator.peakMiB = () => {
      const status = process.platform === 'linux' ? readFileSync(`/proc/${child.pid}/status`, 'utf8') : '';
      return Math.round(/VmHWM:\s*(\d+)/.exec(status)?.[1] / 1024);
    };
    operator.writes = () => operator.requests.filter(({ method }) => method !== 'GET');
    operator.kill = async () => {
      child.kill('SIGKILL');
      await exited;
      proxy.closeAllConnections();
      proxy.close();
      rmSync(dir, { recursive: true, force: true });
    };
    const hasStarted = () => operator.log.includes('Looking after') || Promise.reject(operator.log);
    await waitFor('the operator to start', hasStarted).catch((error) =>
      operator.kill().then(() => Promise.reject(error)),
    );
    return operator;
  }

  await apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  return {
    call,
    pathOf,
    apply,
    get,
    declare,
    launchOperator,
    /** It ends with the test. */
    async startOperator(...args) {
      const operator = await launchOperator(...args);
      onTestFinished(operator.kill);
      return operator;
    },
    list: async (kind, query = '') => (await call('GET', pathOf(kind) + query)).items,
    /** As kubectl does it. */
    remove: (kind, name) => call('DELETE', `${pathOf(kind, name)}?propagationPolicy=Background`),
    patch: (kind, name, body) =>
      call('PATCH', pathOf(kind, name), { body, contentType: 'application/merge-patch+json' }),
    events: async (name) => (await call('GET', `${pathOf('Event')}?fieldSelector=involvedObject.name=${name}`)).items,
    async install(...args) {
      const objects = await printed('manifests', '--namespace', namespace, ...args);
      for (const object of objects) await apply(object, '&fieldValidation=Strict');
      await waitFor('the definition', () => declare('trial', {}, '&dryRun=All'));
    },
    /** Waits until the operator has seen the spec and gives this reason, and gives the resource. */
    reported: (name, reason, timeoutMs) =>
      waitFor(
        `${name} to report ${reason}`,
        async () => {
          const resource = await get('RedisGroup', name);
          const ready = conditionOf(resource, 'Ready');
          if (ready?.reason === reason && ready.observedGeneration === resource.metadata.generation) return resource;
          throw new Error(JSON.stringify(ready));
        },
        { timeoutMs },
      ),
  };
}

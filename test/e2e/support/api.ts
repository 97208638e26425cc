import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';

const PREFIXES = {
  statefulsets: '/apis/apps/v1',
  leases: '/apis/coordination.k8s.io/v1',
  endpointslices: '/apis/discovery.k8s.io/v1',
  redisgroups: '/apis/redis-autopilot.io/v1',
};

/** Reaches a namespace's objects through one `kubectl proxy`. A kubectl for every poll would starve a small cluster. */
export async function openApi(namespace) {
  // A socket in a private folder, as the proxy has the user's rights.
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
  const socketPath = join(dir, 'api');
  const proxy = spawn('kubectl', ['proxy', `--unix-socket=${socketPath}`], { stdio: ['ignore', 'pipe', 'inherit'] });
  await once(proxy.stdout, 'data');
  async function call(kind, name, { method, headers, body: sent } = {}) {
    const path = `${PREFIXES[kind] ?? '/api/v1'}/namespaces/${namespace}/${kind}${name && `/${name}`}`;
    const [response] = await once(request({ socketPath, path, method, headers, agent: false }).end(sent), 'response');
    const body = await json(response);
    if (response.statusCode !== 200) throw new Error(body.message);
    return body;
  }
  const headers = { 'content-type': 'application/merge-patch+json' };
  return {
    get: (kind, name = '') => call(kind, name),
    patch: (kind, name, change) => call(kind, name, { method: 'PATCH', headers, body: JSON.stringify(change) }),
    close() {
      proxy.kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

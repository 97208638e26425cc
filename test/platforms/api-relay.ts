import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';

/** Serves `listener` on a port of its own, and gives the variables that make it a program's API server. */
export async function serveAsApi(listener, onTestFinished, namespace?) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const kubeconfig = {
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user: {} }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a', namespace } }],
    'current-context': 'a',
  };
  // Not `scratchFile`, which cannot tell concurrent tests apart.
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'kubeconfig'), JSON.stringify(kubeconfig));
  return { KUBECONFIG: join(dir, 'kubeconfig') };
}

/**
 * Puts a relay between a host and the real API server, and gives the way to overload it. It then ends the watches and
 * refuses new ones, and lets any other call to the Lease through only at the second try. It asks for the longest wait.
 */
export async function relayFor(host, onTestFinished) {
  const { clusters, users, contexts } = JSON.parse(readFileSync(host.env.KUBECONFIG, 'utf8'));
  const { server, 'certificate-authority': caFile } = clusters[0].cluster;
  const tls = { ca: readFileSync(caFile), servername: 'localhost' };
  const watches = [];
  let isOverloaded = false;
  let leaseCalls = 0;
  const relay = (asked, response) => {
    const isWatch = asked.url.includes('watch=true');
    if (isOverloaded && asked.url.includes('/leases') && (isWatch || leaseCalls++ % 2 === 0)) {
      return void response.writeHead(429, { 'retry-after': 32 }).end();
    }
    if (isWatch) watches.push(response);
    const headers = { ...asked.headers, authorization: `Bearer ${users[0].user.token}` };
    const passed = request(server + asked.url, { ...tls, method: asked.method, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    asked.pipe(passed.on('error', () => response.destroy()));
  };
  Object.assign(host.env, await serveAsApi(relay, onTestFinished, contexts[0].context.namespace));
  return () => {
    isOverloaded = true;
    for (const watch of watches) watch.destroy();
  };
}

// A stand-in for Istio's sidecar, between real peers. Like Istio, it takes a port's protocol from the Services: from
// `appProtocol`, or else from the port's name up to a dash. Like Envoy, it answers an HTTP port's unknown Upgrade with 403.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { objectsOf, render, ROOT } from '../chart/render.ts';
import { recordOf, startPeer, startRelay } from '../peers/fixtures.ts';

const servicesOf = (objects) => objects.filter(({ kind }) => kind === 'Service');
const SHIPPED = {
  chart: servicesOf(render({ proxy: { enabled: true }, metrics: { enabled: true } }).objects),
  examples: servicesOf(objectsOf(readFileSync(join(ROOT, 'examples/kubernetes/common.yaml'), 'utf8'))),
};

function protocolsOf(services, number) {
  const ports = services.flatMap(({ spec }) => spec.ports).filter(({ port }) => port === number);
  return [...new Set(ports.map(({ name, appProtocol = name }) => appProtocol.split('-')[0].toLowerCase()))];
}

async function behindSidecar(peer, services) {
  if (!protocolsOf(services, 8008).some((protocol) => /^(http2?|grpc)$/.test(protocol))) return startRelay(peer);
  const refuse = (_request, response) => response.writeHead(403, { server: 'envoy', connection: 'close' }).end();
  const envoy = createHttpServer(refuse);
  await once(envoy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void envoy.close());
  return { name: peer.name, port: envoy.address().port };
}

async function meshOf(services) {
  const [a, b] = [await startPeer('a'), await startPeer('b')];
  a.peers.follow(recordOf([a, await behindSidecar(b, services)]));
  return a;
}

test.each(Object.keys(SHIPPED))('with the Services of the %s, members link through the mesh', async (which) => {
  const services = SHIPPED[which];
  const { connected } = await meshOf(services);
  await expect.poll(() => connected).toContain('b');

  // Traffic to a pod's address gets mutual TLS only for the ports and pods that a headless Service lists.
  const headless = services.filter(({ spec }) => spec.clusterIP === 'None' && spec.publishNotReadyAddresses);
  for (const port of [6379, 8008, 26379]) expect(protocolsOf(headless, port)).toEqual(['tcp']);
});

test('without appProtocol, the log names the refusal and its cure, and not TLS', async () => {
  const { warned, connected } = await meshOf([{ spec: { ports: [{ name: 'http', port: 8008 }] } }]);
  await expect.poll(warned).toMatch(/"envoy", which is no agent, .* HTTP 403.*appProtocol: tcp/);
  expect(warned()).not.toContain('TLS');
  expect(connected).toEqual([]);
});

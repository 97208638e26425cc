import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { HttpServer } from '../../src/adapters/http/server.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { PeerLinks } from '../../src/adapters/peers/peers.ts';
import { DnsCache } from '../../src/base/dns-cache.ts';

export function recordOf(members, changes = {}) {
  return {
    ...{ format: 1, groupId: 'g', revision: 1, epoch: 1, timeoutMs: 2000, renewal: { count: 1, by: 'a' } },
    ...{ state: 'serving', primary: { name: 'a', runId: 'r', epoch: 1, firstOffset: 0 }, election: null },
    ...{ roster: [], floor: { epoch: 0, offset: 0 }, alone: false, restored: false, lossyEpoch: 0 },
    ...{ paused: false, request: null, outcome: null, history: [] },
    members: members.map(({ name, port, host = '127.0.0.1' }) => {
      return { name, host, httpPort: port, redisPort: 6379, sentinelPort: 0 };
    }),
    ...changes,
  };
}

export function reportOf(name, changes = {}) {
  return {
    ...{ format: 1, groupId: 'g', name, incarnation: 'i', stamp: [1, 1, 1, 1], relay: null, priority: 100 },
    ...{ unfit: null, stopping: false, redis: null, heartbeat: null, promise: null },
    ...{ suspects: false, sealed: false, released: false, finalOffset: null },
    ...changes,
  };
}

export async function startPeer(
  name,
  { secrets = ['secret'], group = 'redis', port = 0, lookUp = undefined, tls = null, givesAddress = true } = {},
) {
  port ||= await freePort();
  const [reports, connected, warnings] = [[], [], []];
  const keyring = { current: { secrets, tls } };
  const address = givesAddress ? { host: '127.0.0.1', httpPort: port } : undefined;
  const peers = new PeerLinks({
    self: { group, name, incarnation: randomUUID(), address, keyring },
    timeoutMs: 2000,
    resolver: new DnsCache(lookUp),
    log: pino({}, { write: (line) => warnings.push(JSON.parse(line).msg) }),
    observe: (seen) => (seen.kind === 'report' ? reports.push(seen.report) : connected.push(seen.name)),
  });
  const server = new HttpServer();
  server.onUpgrade((...upgrade) => peers.accept(...upgrade));
  await server.listen(port, '127.0.0.1', keyring);
  const stop = () => {
    peers.close();
    server.close();
  };
  onTestFinished(stop);
  return { name, port, keyring, peers, reports, connected, stop, warned: () => warnings.join('\n') };
}

/** Stands between two peers. `alter` decides what the listener gets for each chunk from the dialer. */
export async function startRelay(target) {
  const relay = { name: target.name, port: await freePort(), alter: (chunk) => [chunk], silent: false, chunks: [] };
  const sockets = [];
  const server = createServer((near) => {
    const far = connect(target.port, '127.0.0.1');
    let dead = false;
    const passes = () => !(dead ||= relay.silent);
    sockets.push(near, far);
    near.on('data', (chunk) => {
      relay.chunks.push(chunk);
      if (passes()) for (const each of relay.alter(chunk, near)) far.write(each);
    });
    far.on('data', (chunk) => passes() && near.write(chunk));
    near.on('error', () => {}).on('close', () => passes() && far.destroy());
    far.on('error', () => {}).on('close', () => passes() && near.destroy());
  });
  await once(server.listen(relay.port, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return relay;
}

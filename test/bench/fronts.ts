// What a client can have in front of one group's primary.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../../src/tools/lab/child.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { findProgram } from '../support/programs.ts';

const HOST = '127.0.0.1';

const haproxyConfig = (port, primary) => `
global
  nbthread 1
  maxconn 1000
listen redis
  mode tcp
  bind ${HOST}:${port}
  timeout connect 5s
  timeout client 1m
  timeout server 1m
  server primary ${primary.host}:${primary.redisPort}
`;

const twemproxyConfig = (port, primary) => `
redis:
  listen: ${HOST}:${port}
  redis: true
  servers:
    - ${primary.host}:${primary.redisPort}:1
`;

/** Runs another project's proxy. `argsFor` gets the path of its configuration file. */
async function startOther(name, configOf, argsFor, rig, primary) {
  const target = { host: HOST, redisPort: await freePort() };
  const file = join(rig.group.dir, `${name}.conf`);
  writeFileSync(file, configOf(target.redisPort, primary));
  const command = [await findProgram(name), ...argsFor(file)];
  const child = new Child(command, process.env, (line) => rig.journal.add(name, line));
  await waitFor(name, () => ask(target, 'SET', 'started', name));
  return { ...target, pid: child.pid, stop: () => child.killWithChildren() };
}

async function startOurs(rig, args) {
  const proxy = await rig.group.startProxy({ args });
  return { host: proxy.host, redisPort: proxy.redisPort, pid: proxy.process.pid, stop: () => proxy.stop() };
}

/** `start` gives where to connect, the process that passes the traffic on if there is one, and the way to stop it. */
export const FRONTS = {
  direct: { title: 'Direct Redis', start: (_rig, { host, redisPort }) => ({ host, redisPort, stop() {} }) },
  haproxy: {
    title: 'HAProxy',
    start: (rig, primary) => startOther('haproxy', haproxyConfig, (file) => ['-db', '-f', file], rig, primary),
  },
  twemproxy: {
    title: 'twemproxy',
    async start(rig, primary) {
      const statistics = ['--stats-addr', HOST, '--stats-port', String(await freePort())];
      const argsFor = (file) => ['-c', file, '-o', `${file}.log`, '-p', `${file}.pid`, ...statistics];
      return startOther('nutcracker', twemproxyConfig, argsFor, rig, primary);
    },
  },
  'not-durable': { title: 'The proxy, not durable', start: (rig) => startOurs(rig, ['--no-durable']) },
  durable: { title: 'The proxy, durable', start: (rig) => startOurs(rig, []) },
};

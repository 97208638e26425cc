// Runs the Nomad job on a Nomad and a Consul of its own. Nomad's Docker driver needs root on the engine's host.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { ask } from '../../../src/tools/lab/client.ts';
import { freePort } from '../../../src/tools/lab/ports.ts';
import { IMAGES, isWhole, run, until } from '../support/shell.ts';

const consul = `autopilot-e2e-${randomBytes(3).toString('hex')}`;
const dir = mkdtempSync(join(tmpdir(), 'autopilot-nomad-'));
const password = `it's "odd" #1`;
let agent;

// Not the usual ports, where a real Nomad or Consul might listen.
const PORTS = {};
for (const use of ['http', 'rpc', 'serf', 'consul', 'consulRpc', 'consulSerf']) PORTS[use] = await freePort();
const CONSUL = `127.0.0.1:${PORTS.consul}`;
const env = { NOMAD_ADDR: `http://127.0.0.1:${PORTS.http}` };
const nomad = (...args) => run('nomad', args, { env });

const CONFIG = `
disable_update_check = true
ports {
  http = ${PORTS.http}
  rpc  = ${PORTS.rpc}
  serf = ${PORTS.serf}
}
consul {
  address          = "${CONSUL}"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  cpu_total_compute = 2000
  options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault" }
  host_volume "redis" { path = "${dir}/data" }
}
plugin "docker" {
  config {
    gc {
      image = false
      dangling_containers { enabled = false }
    }
  }
}`;

function settled(epochAbove) {
  return until('a whole group', async () => {
    const record = await (await fetch(`http://${CONSUL}/v1/kv/redis-autopilot/redis/record?raw`)).json();
    const primary = record.members.find(({ name }) => name === record.primary?.name);
    return isWhole(record, 3) && record.epoch > epochAbove && { record, primary: { ...primary, password } };
  });
}

beforeAll(async () => {
  const ports = `ports { http=${PORTS.consul} server=${PORTS.consulRpc} serf_lan=${PORTS.consulSerf} serf_wan=-1 dns=-1 grpc=-1 }`;
  const flags = ['-dev', `-hcl=disable_update_check=true ${ports}`];
  await run('docker', ['run', '-d', '--name', consul, '--network=host', IMAGES.consul, 'consul', 'agent', ...flags]);
  mkdirSync(join(dir, 'data'));
  chmodSync(join(dir, 'data'), 0o777);
  writeFileSync(join(dir, 'agent.hcl'), CONFIG);
  const log = openSync(join(dir, 'agent.log'), 'w');
  agent = spawn('nomad', ['agent', '-dev', '-log-level=warn', `-config=${dir}/agent.hcl`], {
    stdio: ['ignore', log, log],
  });
  await once(agent, 'spawn');
  await until('Nomad', async () => (await nomad('node', 'status')).includes('ready'));
});

afterEach(({ task }) => {
  if (task.result?.state === 'fail') console.log(readFileSync(join(dir, 'agent.log'), 'utf8'));
});

afterAll(async () => {
  // A development agent stops its tasks as it goes.
  if (agent?.kill('SIGINT')) await once(agent, 'exit');
  await run('docker', ['rm', '--force', '--volumes', consul]);
  rmSync(dir, { recursive: true, force: true });
});

test("the job founds a group, which hands over when the primary's allocation is stopped", async () => {
  await nomad('var', 'put', 'nomad/jobs/redis', `password=${password}`);
  const variables = [`-var=image=${IMAGES.autopilot}`, `-var=store=consul://${CONSUL}`];
  await nomad('job', 'run', '-detach', ...variables, 'examples/nomad/redis.nomad.hcl');
  // A client that misses its heartbeats gets no namesake.
  expect(JSON.parse(await nomad('job', 'inspect', 'redis')).Job.TaskGroups[0].Disconnect).toMatchObject({
    Replace: false,
  });
  const before = await settled(0);
  await until('a write', () => ask(before.primary, 'SET', 'kept', 'yes'));
  // Nomad may close an action's stream before its output has arrived: https://github.com/hashicorp/nomad/issues/27146
  const status = () => nomad('action', '-job=redis', '-group=members', '-task=redis', '-i=false', 'status');
  expect(await until("the action's output", status)).toContain('redis-2');

  const allocations = JSON.parse(await nomad('job', 'allocs', '-json', 'redis'));
  const { ID } = allocations.find(({ Name }) => Name === `redis.members[${before.primary.name.at(-1)}]`);
  await nomad('alloc', 'stop', '-detach', ID);

  const after = await settled(before.record.epoch);
  expect(after.record.history.at(-1)).toMatchObject({ from: before.primary.name, cause: 'stop', lossy: false });
  expect(await ask(after.primary, 'GET', 'kept')).toBe('yes');
});

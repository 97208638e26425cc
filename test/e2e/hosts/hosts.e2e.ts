// Follows docs/hosts.md, by the page's own commands, on three systems that each run systemd. It needs root.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { Network } from '../../../src/tools/lab/network.ts';
import { ROOT, run, until } from '../support/shell.ts';
import { debianImage, Machine } from './machine.ts';

const PASSWORD = 'the-same-on-each';
const RELEASED = '8b85fec';
const PROXY_PORT = 6380;

let dir, tarball, network, machines, virtualIp;

/** The first block of commands after a heading. */
function commandsOf(heading, page = 'docs/hosts.md') {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return /```sh\n([^]*?)```/.exec(text.slice(text.indexOf(`# ${heading}\n`)))[1];
}

function follow(machine, commands, variables = '') {
  const [A, B, C] = machines.map(({ address }) => address);
  return machine.sh(`A=${A} B=${B} C=${C} SELF=${machine.address} ${variables}\n${commands}`);
}

/** Gives the package's file. It lacks the dependencies, which the built command does not read and which take long to unpack. */
async function pack() {
  await run(process.execPath, ['scripts/build.js', join(dir, 'package/dist')]);
  const { name, version, type, bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  writeFileSync(join(dir, 'package/package.json'), JSON.stringify({ name, version, type, bin }));
  await run('tar', ['-czf', join(dir, 'package.tgz'), '-C', dir, 'package']);
  return join(dir, 'package.tgz');
}

/** `extra` are commands to run before the agent first starts. */
async function setUp(machine, { variables = '', extra = '' }) {
  await machine.boot();
  await machine.put('password', `${PASSWORD}\n`);
  await machine.put('redis-autopilot-0.tgz', tarball);
  for (const folder of [join(ROOT, 'examples/systemd'), join(ROOT, 'examples/virtual-ip')]) {
    for (const file of readdirSync(folder)) await machine.put(file, readFileSync(join(folder, file)));
  }
  await follow(machine, commandsOf('Packages') + commandsOf('etcd') + extra + commandsOf('The agent'), variables);
}

/** Waits until these machines are ready, and gives the group's status with the primary's machine. */
function settled(among = machines) {
  return until(
    'a ready group',
    async () => {
      const status = JSON.parse(await among[0].sh('redis-autopilot status --json'));
      const isReady = ({ name }) => status.members.some((member) => member.name === name && member.ready);
      const primary = among.find(({ name }) => name === status.primary);
      return status.source === 'store' && status.writable && among.every(isReady) && primary && { ...status, primary };
    },
    60_000,
  );
}

const pidsOf = async (machine) => ({
  agent: await machine.sh('systemctl show --value -p MainPID redis-autopilot'),
  redis: JSON.parse(await machine.sh('cat /var/lib/redis-autopilot/autopilot/redis-process.json')).pid,
});

/** Counts through a client with its default settings, until `end` gives all that went wrong. */
async function count(options) {
  const client = new Redis({ ...options, password: PASSWORD });
  const faults = [];
  await client.ping();
  client.on('error', (error) => faults.push(error.message)).on('close', () => faults.push('closed'));
  let isOn = true;
  const counting = (async () => {
    for (; isOn; await sleep(10)) await client.incr('count').catch((error) => faults.push(error.message));
  })();
  return async () => {
    isOn = false;
    await counting;
    client.removeAllListeners('close').disconnect();
    return faults;
  };
}

async function ask(options, ...command) {
  const client = new Redis({ ...options, password: PASSWORD }).on('error', () => {});
  return client.call(...command).finally(() => client.disconnect());
}

beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), 'autopilot-e2e-'));
  const [image, packed] = await Promise.all([debianImage(), pack()]);
  tarball = readFileSync(packed);
  network = await Network.create();
  virtualIp = network.clientAddress.replace(/\d+$/, '100');
  machines = [];
  for (const name of ['a', 'b', 'c']) machines.push(new Machine(name, await network.addHost(), image, dir));
});

afterEach(async ({ task }) => {
  if (task.result.state !== 'fail') return;
  for (const machine of machines) {
    console.error(
      await machine
        .sh(`journalctl -u 'redis-autopilot*' -o cat | grep -v ' \\* ' | tail -n 40`)
        .catch((error) => error.message),
    );
  }
});

afterAll(async () => {
  for (const machine of machines ?? []) await machine.powerOff();
  await network?.close();
  rmSync(dir, { recursive: true, force: true });
});

test('the page makes a group of three bare hosts', async () => {
  // The virtual IP is installed ahead, which spares a restart of each member.
  const install = commandsOf('A virtual IP', 'examples/virtual-ip/README.md').replace(/.*systemctl restart.*\n/, '');
  const extra = `sed -i 's/10.0.0.100/${virtualIp}/' virtual-ip.conf\n${install}`;
  await Promise.all(machines.map((machine) => setUp(machine, { extra })));
  await settled();
  expect(await follow(machines[0], commandsOf('Check it'))).toMatch(/Warnings: 0\. Failed: 0\./);
});

test('commands need no flag, and tell a user who may not run them so', async () => {
  const { primary } = await settled();
  await primary.sh(`
    install -d -o redis -g redis /var/lib/redis-autopilot/backups
    echo 'backupUrl: file:///var/lib/redis-autopilot/backups' >>/etc/redis-autopilot/autopilot.yaml
    systemctl reload redis-autopilot
    redis-autopilot backup now`);
  expect(await primary.sh('find /var/lib/redis-autopilot ! -user redis')).toBe('');
  await primary.sh(`for command in doctor 'config check' 'backup verify' 'maintenance on' 'maintenance off'; do
    sudo -u redis redis-autopilot $command
  done`);
  expect(await primary.sh('sudo -u nobody redis-autopilot history 2>&1')).toMatch(/^EPOCH[^]*maintenance/);
  await expect(primary.sh('sudo -u nobody redis-autopilot maintenance on')).rejects.toThrow(
    /password: this user may not read it\.\nRun this with sudo/,
  );
});

test('clients of the proxy, the virtual IP and the Sentinel port notice no upgrade', async () => {
  await machines[0].sh(`sed -i 's/^proxyListen:.*/proxyListen: 0.0.0.0:${PROXY_PORT}/; s/: 8008/: 8009/' proxy.yaml`);
  await follow(machines[0], commandsOf('Connect'));
  const before = await settled();
  const proxy = { host: machines[0].address, port: PROXY_PORT };
  await until('the proxy', () => ask(proxy, 'PING'), 20_000);
  const sentinels = machines.map(({ address }) => ({ host: address, port: 26379 }));
  const ends = await Promise.all([proxy, { host: virtualIp }, { sentinels, name: 'redis' }].map(count));

  const { primary } = before;
  const hookLog = () => primary.sh('cat /var/lib/redis-autopilot/hook-runs');
  await primary.sh(`sed -i '2i echo ran >>/var/lib/redis-autopilot/hook-runs' /usr/local/bin/virtual-ip.sh
    install -o redis /dev/null /var/lib/redis-autopilot/hook-runs`);
  for (const machine of [primary, machines.find((other) => other !== primary)]) {
    const pids = await pidsOf(machine);
    const [, pid] = /\(process (\d+)\)/.exec(await follow(machine, commandsOf('Upgrade'), 'VERSION=0'));
    expect(pid).not.toBe(pids.agent);
    expect(await pidsOf(machine)).toEqual({ agent: pid, redis: pids.redis });
  }
  expect((await settled()).epoch).toBe(before.epoch);
  expect(await Promise.all(ends.map((end) => end()))).toEqual([[], [], []]);
  expect(await hookLog()).toBe('');

  // systemd must stop the new process as it would have the old: by SIGTERM, and with time to hand over.
  await primary.sh('systemctl restart redis-autopilot');
  await settled();
  const { changes } = JSON.parse(await primary.sh('redis-autopilot history --json'));
  expect(changes.at(-1)).toMatchObject({ from: primary.name, cause: 'stop', discardedBytes: 0 });
});

test("the primary's host is lost, and replaced", async () => {
  const { primary: lost } = await settled();
  const others = machines.filter((machine) => machine !== lost);
  await ask({ host: virtualIp }, 'SET', 'kept', 'yes');
  const neighbours = [network.clientAddress, ...others.map(({ address }) => address)];
  await network.cut(neighbours.map((address) => [lost.address, address]));
  await lost.powerOff();
  await settled(others);
  expect(await ask({ host: virtualIp }, 'GET', 'kept')).toBe('yes');

  // The machine's network outlasts it, and a new host would not have this address.
  const [ip, ...onHost] = lost.launcher;
  await run(ip, [...onHost, ip, 'address', 'delete', `${virtualIp}/32`, 'dev', 'eth0']);
  lost.wipe();
  await network.heal();
  await follow(others[0], commandsOf('Replace a host'), `OLD=${lost.address} NEW=${lost.address}`);
  await setUp(lost, { variables: 'STATE=existing' });
  await settled();
  expect(await ask({ host: lost.address }, 'GET', 'kept')).toBe('yes');
  expect(await follow(lost, commandsOf('Check it'))).toMatch(/Warnings: 0\. Failed: 0\./);
});

test("commands need no flag with the first release's example either", async () => {
  const { primary } = await settled();
  const machine = machines.find((other) => other !== primary);
  for (const file of ['autopilot.yaml', 'redis-autopilot.service']) {
    await machine.put(file, await run('git', ['show', `${RELEASED}:examples/systemd/${file}`]));
  }
  await follow(
    machine,
    `sed "s|^store:.*|store: etcd://$A,$B,$C|" autopilot.yaml >/etc/redis-autopilot/autopilot.yaml
    chmod 600 /etc/redis-autopilot/password
    cp redis-autopilot.service /etc/systemd/system/
    systemctl daemon-reload
    systemctl restart redis-autopilot`,
  );
  await settled();
  await machine.sh('redis-autopilot maintenance on; sudo -u redis redis-autopilot maintenance off');
  expect(await machine.sh('sudo -u redis redis-autopilot doctor')).toContain('Failed: 0.');
  await expect(machine.sh('redis-autopilot upgrade')).rejects.toThrow('has no PIDFile');
  expect(await machine.sh('systemctl stop redis-autopilot; redis-autopilot config check')).toContain('are valid');
});

test('the last host goes on alone, once the primary and another are lost', async () => {
  await Promise.all(machines.map((machine) => machine.sh('systemctl start redis-autopilot')));
  const { primary } = await settled();
  const last = machines.findLast((other) => other !== primary);
  await Promise.all(machines.filter((other) => other !== last).map((machine) => machine.powerOff()));
  await follow(last, commandsOf('Two hosts are lost'));

  const proposed = async () => /redis-autopilot failover --force.*/.exec(await last.sh('redis-autopilot status'))?.[0];
  await last.sh(`sudo ${await until('a proposal', proposed, 60_000)}`);
  await settled([last]);
  expect(await ask({ host: last.address }, 'SET', 'kept', 'still', 'GET')).toBe('yes');
});

import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkSpace } from '../../src/tools/doctor/data-dir.ts';
import { checkRoundTrip } from '../../src/tools/doctor/members.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { neutralEnv } from '../../src/tools/lab/group-options.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { scenario, succeed, troubleOf } from '../support/scenario.ts';
import { scratchDir, scratchFile } from '../support/scratch.ts';
import { bundle, sharedStore } from '../support/shared.ts';

/** What `doctor --json` found, as lines of "level check: message". */
function findingsOf({ code, stdout, stderr }) {
  expect(stderr).toBe('');
  const { ok, findings } = JSON.parse(stdout);
  expect(code).toBe(ok ? 0 : 1);
  expect(ok).toBe(!findings.some(({ level }) => level === 'fail'));
  for (const { level, remedy } of findings) expect(Boolean(remedy)).toBe(level !== 'ok');
  return findings.map(({ level, check, message }) => `${level} ${check}: ${message}`).join('\n');
}

async function doctor(env) {
  const ports = { AUTOPILOT_REDIS_PORT: String(await freePort()) };
  const command = [process.execPath, await bundle(), 'doctor', '--json'];
  return findingsOf(await Child.run(command, { ...neutralEnv(), AUTOPILOT_DATA_DIR: scratchDir(), ...ports, ...env }));
}

const steady = { password: 'hunter2', env: { AUTOPILOT_FAILURE_TIMEOUT: '10s' } };

scenario('passes a sound group and changes nothing, then finds what is done to it', steady, async (group) => {
  const { primary, replicas, record } = await group.start();
  const look = async (env) => findingsOf(await primary.cli(['doctor', '--json'], env));
  const sound = await look();
  expect(sound).not.toMatch(/^(fail|warn)/m);
  expect(sound.match(/^ok member/gm)).toHaveLength(3);
  expect(sound).toMatch(/^ok redis:[^]*^ok data-dir:/m);
  expect((await primary.status()).record.revision).toBe(record.revision);
  expect(await succeed(group, 'doctor')).toMatch(/^WARN +host .*\n +-> Run doctor on each/m);

  const strange = await look({ AUTOPILOT_REDIS_PASSWORD: 'mistaken' });
  expect(strange).toMatch(/^fail secret:[^]*^fail redis: .*WRONGPASS/m);
  expect(strange).not.toMatch(/mistaken|hunter2/);

  const changes = { save: '', 'repl-backlog-size': '1mb', 'repl-diskless-sync-delay': '5', 'replica-read-only': 'no' };
  mkdirSync(join(primary.dataDir, 'autopilot/set-aside/old'), { recursive: true });
  await succeed(group, 'pause');
  await troubleOf(primary, 'paused');
  // Even when paused, the agent restores replica-read-only with each change that it makes. The last is the backstop.
  await waitFor('the backstop', async () => (await primary.redis('CONFIG', 'GET', 'min-replicas-to-write'))[1] === '1');
  for (const change of Object.entries(changes)) await primary.redis('CONFIG', 'SET', ...change);
  const harmed = await look();
  for (const check of ['redis-persistence', 'redis-backlog', 'redis-sync-delay', 'set-aside', 'trouble']) {
    expect(harmed).toContain(`warn ${check}:`);
  }
  expect(harmed).toContain('fail redis-read-only:');
  await replicas[0].kill();
  expect(await look()).toContain(`fail member: Cannot reach the HTTP port of ${replicas[0].name}`);

  const storeDown = await look({ AUTOPILOT_STORE: `consul://127.0.0.1:${await freePort()}` });
  expect(storeDown).toMatch(/^fail store:[^]*^ok member:/m);
});

test('before a first start it makes no folder', async () => {
  const dir = scratchDir();
  const found = await doctor({ AUTOPILOT_STORE: `file://${dir}/store`, AUTOPILOT_DATA_DIR: join(dir, 'data') });
  expect(found).toMatch(/^warn record:[^]*^ok store-permissions:[^]*^warn redis:[^]*^ok data-dir:/m);
  expect(readdirSync(dir)).toEqual([]);
});

test('reports bad settings, folders and state files', async () => {
  expect(await doctor({ AUTOPILOT_MAX_LAG: 'soon' })).toMatch(/^fail settings: AUTOPILOT_MAX_LAG/);
  const unwritable = await doctor({ AUTOPILOT_DATA_DIR: scratchFile('data', ''), AUTOPILOT_STRICTT: '1' });
  expect(unwritable).toMatch(/^warn settings: .*STRICTT[^]*^fail store: No store[^]*^fail data-dir: .*not a folder/m);

  const dir = scratchDir();
  mkdirSync(join(dir, 'autopilot'));
  writeFileSync(join(dir, 'autopilot/state.json'), '{');
  expect(await doctor({ AUTOPILOT_DATA_DIR: dir })).toContain('fail state-file:');
});

test('tells a Consul token that may write from one that may only read', async () => {
  const env = await (await sharedStore('consul')).adminEnv();
  const put = (path, body) =>
    fetch(`${env.AUTOPILOT_STORE.replace('consul', 'http')}/v1/acl/${path}`, {
      method: 'PUT',
      headers: { 'x-consul-token': env.CONSUL_HTTP_TOKEN },
      body: JSON.stringify(body),
    }).then((response) => response.json());
  const { ID } = await put('policy', { Name: 'doctor', Rules: 'key_prefix "" { policy = "read" }' });
  const { SecretID } = await put('token', { Policies: [{ ID }] });

  expect(await doctor({ ...env, AUTOPILOT_GROUP: 'doctor' })).toContain('ok store-permissions:');
  const readOnly = await doctor({ ...env, AUTOPILOT_GROUP: 'doctor', CONSUL_HTTP_TOKEN: SecretID });
  expect(readOnly).toMatch(/^fail store-permissions: .*permission denied/m);
});

test('names the permissions that a Kubernetes identity lacks', async () => {
  const store = await sharedStore('kubernetes');
  const allowed = await doctor({ ...(await store.adminEnv()), AUTOPILOT_GROUP: 'doctor' });
  expect(allowed).toMatch(/^ok store-permissions:.*\nok discovery-permissions:/m);
  const stranger = await doctor({ ...(await store.env()), AUTOPILOT_GROUP: 'doctor', AUTOPILOT_NAMESPACE: 'default' });
  expect(stranger).toContain('lacks: create leases, get leases, list leases, watch leases, patch leases.');
  expect(stranger).toMatch(/^warn discovery-permissions: .*patch pods/m);
});

test('holds a round trip against the failure timeout, and free space against the data', () => {
  expect([1, 300, 500].map((tripMs) => checkRoundTrip('a', tripMs, 2000).level)).toEqual(['ok', 'warn', 'fail']);
  expect([3e9, 1e9, 1e6].map((free) => checkSpace('/data', free, 1e9).level)).toEqual(['ok', 'warn', 'fail']);
});

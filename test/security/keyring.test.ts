import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkAclFile, withPasswords } from '../../src/adapters/redis-conf/acl.ts';
import { Keyring, keyringOf } from '../../src/config/credentials/keyring.ts';
import { loadSettings } from '../../src/config/load.ts';
import { maskSecrets } from '../../src/config/credentials/mask-secrets.ts';
import { generateConf } from '../../src/adapters/redis-conf/generated-conf.ts';
import { planRedis } from '../../src/adapters/redis-conf/plan.ts';
import { recordOf, startPeer } from '../peers/fixtures.ts';
import { recordingLog, refusal, scratchDir, scratchFile } from '../support/scratch.ts';
import { authority, mount } from './support.ts';

const keyringFor = (flags, env = {}) => new Keyring(loadSettings(flags, env));
const planFor = (flags, env, ...args) =>
  planRedis(loadSettings({ dataDir: scratchDir(), ...flags }, env), ['redis-server', ...args]);

describe('passwords', () => {
  test('one whose file changes works for the grace, and no longer', async () => {
    const file = scratchFile('password', 'old\n');
    const settings = loadSettings({ redisPasswordFile: file, rotationGrace: '200ms' }, {});
    const keyring = keyringOf(settings);
    const seen = [];
    keyring.onChange(({ passwords, secrets }) => seen.push([passwords, secrets]));
    onTestFinished(keyring.watch(recordingLog().log));
    writeFileSync(file, '\uFEFFnew\r\n');
    await expect.poll(() => seen).toEqual([Array(2).fill(['new', 'old']), Array(2).fill(['new'])]);
    expect(maskSecrets('it is new', settings)).toBe('it is ***');
  });

  test('a file that is emptied or removed changes nothing', () => {
    const file = scratchFile('password', 'old');
    const [keyring, { log, logged }] = [keyringFor({ redisPasswordFile: file }), recordingLog()];
    for (const spoil of [() => writeFileSync(file, ''), () => rmSync(file)]) {
      spoil();
      keyring.refresh(log);
      expect(keyring.current.passwords).toEqual(['old']);
    }
    expect(logged()).toMatch(/it is empty[^]*does not exist/);
  });

  test('a secret of its own does not follow the password', () => {
    const env = { AUTOPILOT_REDIS_PASSWORD: 'p2', AUTOPILOT_PREVIOUS_REDIS_PASSWORD: 'p1', AUTOPILOT_SECRET: 's' };
    const { current } = keyringFor({ redisUser: 'agent', previousSecretFile: scratchFile('empty', '\n') }, env);
    expect(current).toMatchObject({ passwords: ['p2', 'p1'], secrets: ['s'], login: { passwords: ['s'] } });
  });

  test('a variable outranks the file that the config file names', () => {
    const config = scratchFile('config.yaml', `redisPasswordFile: ${scratchFile('password', 'from the file')}`);
    const keyring = keyringFor({ config }, { AUTOPILOT_REDIS_PASSWORD: 'variable' });
    keyring.refresh(recordingLog().log);
    expect(keyring.current.passwords).toEqual(['variable']);
  });

  test('a rewritten redis.conf loses its old ones', () => {
    const plan = planFor({}, { AUTOPILOT_REDIS_PASSWORD: 'new' });
    const conf = 'port 1\nrequirepass "old"\nuser default on #abc ~* +@all\nuser app on\n';
    expect(withPasswords(conf, plan, keyringOf(plan.settings).current)).toBe('port 1\nrequirepass new\nuser app on\n');
  });

  test('a link between peers ends with its secret', async () => {
    const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
    a.peers.follow(recordOf([a, b]));
    await expect.poll(() => b.connected).toContain('a');
    b.keyring.current = { secrets: ['new'], tls: null };
    await expect.poll(b.warned).toContain('another secret');
  });
});

describe('ACL users', () => {
  test.each([
    [{ redisUser: 'agent' }, 'user default off', 'user agent on >SECRET +ping'],
    [{}, 'user app on >x +get', 'let anyone in'],
  ])('with %j, the ACL file %j is refused', async (flags, acl, message) => {
    const plan = planFor(flags, { AUTOPILOT_REDIS_PASSWORD: 'p' }, '--aclfile', scratchFile('users.acl', acl));
    expect(await refusal(() => checkAclFile(plan))).toContain(message);
  });

  test.each([
    ['agent', 'has no password'],
    ['autopilot:x', 'does not fit'],
  ])('the name %s is refused', async (redisUser, message) => {
    expect(await refusal(() => keyringFor({ redisUser }))).toContain(message);
  });
});

describe('certificates', () => {
  const issued = {};
  beforeAll(async () => {
    const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
    const [ca, other] = await Promise.all([authority(dir), authority(dir)]);
    [issued.ours, issued.misnamed, issued.foreign] = await Promise.all([
      ca.issue(),
      ca.issue('other.test'),
      other.issue(),
    ]);
    rmSync(dir, { recursive: true });
  });
  const tlsDir = (changes = {}) => mount(scratchDir(), { ...issued.ours, ...changes });

  test('what cannot work is refused', async () => {
    const encrypted = '-----BEGIN ENCRYPTED PRIVATE KEY-----\n';
    for (const [flags, message] of [
      [{ tlsCertFile: 'tls.crt' }, 'lacks tlsKeyFile and tlsCaFile'],
      [{ tlsAuthClients: 'true' }, 'only in part'],
      [{ tlsDir: scratchDir() }, 'tls.crt: it does not exist'],
      [{ tlsDir: tlsDir({ 'ca.crt': '' }) }, 'PEM format'],
      [{ tlsDir: tlsDir({ 'tls.key': encrypted }) }, 'it is encrypted'],
      [{ tlsDir: tlsDir({ 'tls.key': issued.foreign['tls.key'] }) }, 'does not belong'],
      [{ tlsDir: tlsDir(), tlsServerName: 'other.test' }, 'is not for other.test'],
    ]) {
      expect(await refusal(() => keyringFor(flags))).toContain(message);
    }
  });

  test('one that is renewed before its key waits for the key', () => {
    const dir = tlsDir();
    const [keyring, { log }] = [keyringFor({ tlsDir: dir }), recordingLog()];
    for (const [name, inForce] of [
      ['tls.crt', issued.ours],
      ['tls.key', issued.misnamed],
    ]) {
      writeFileSync(join(dir, name), issued.misnamed[name]);
      keyring.refresh(log);
      expect(keyring.current.tls.pem.cert).toBe(inForce['tls.crt']);
    }
  });

  test('a Redis configuration for TLS gives its port, and needs the agent to have TLS too', async () => {
    const args = ['--port', '0', '--tls-port', '6380', '--tls-auth-clients', 'yes'];
    const lines = generateConf(planFor({ tlsDir: tlsDir() }, {}, ...args)).map(({ text }) => text);
    expect(lines.findLast((line) => line.startsWith('tls-port'))).toBe('tls-port 6380');
    expect(lines).not.toContain('tls-auth-clients no');
    expect(await refusal(() => planFor({}, {}, ...args))).toContain('--tls-dir');
  });

  test.each([
    ['foreign', 'ours', 'its certificate is not accepted'],
    ['misnamed', 'ours', 'its certificate is not accepted'],
    [null, 'ours', 'it has TLS off'],
    ['ours', null, 'it asks for TLS'],
  ])('a peer with the certificate %s is not linked to by one with %s', async (theirs, ours, message) => {
    const tlsOf = (kind, flags) => kind && keyringFor({ tlsDir: tlsDir(issued[kind]), ...flags }).current.tls;
    const a = await startPeer('a', { tls: tlsOf(ours, { tlsServerName: 'redis.test' }) });
    const b = await startPeer('b', { tls: tlsOf(theirs) });
    a.peers.follow(recordOf([a, b]));
    await expect.poll(a.warned).toContain(message);
    expect([...a.connected, ...b.connected]).toEqual([]);
  });

  test('with mutual TLS, a peer that trusts us but is not trusted gets no link', async () => {
    const tlsOf = (files) => keyringFor({ tlsDir: tlsDir(files), tlsAuthClients: 'true' }).current.tls;
    const a = await startPeer('a', { tls: tlsOf({ ...issued.foreign, 'ca.crt': issued.ours['ca.crt'] }) });
    const b = await startPeer('b', { tls: tlsOf({}) });
    a.peers.follow(recordOf([a, b]));
    await expect.poll(a.warned).toContain("does not accept this member's certificate");
    expect([...a.connected, ...b.connected]).toEqual([]);
  });
});

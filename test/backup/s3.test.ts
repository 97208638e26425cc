import { createHash, randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectLockConfigurationCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect } from 'vitest';
import { Group } from '../../src/tools/lab/group.ts';
import { StoreProxy } from '../../src/tools/lab/store-proxy.ts';
import { authority } from '../security/support.ts';
import { eventually, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { bundle } from '../support/shared.ts';
import { startSeaweed } from './seaweed.ts';
import { startStrictServer } from './strict-server.ts';
import { PROXY_PASSWORD, startTinyproxy } from './tinyproxy.ts';
import { AOF, backupNow, backups, CONTINUOUS, logged, loseEverything, metric, shipped, useBackups } from './support.ts';
import { withServer } from './support.ts';

const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
let seaweed;
beforeAll(async () => void (seaweed = await startSeaweed(dir)));
afterAll(async () => {
  await seaweed?.stop();
  rmSync(dir, { recursive: true, force: true });
});

function inS3(group, { host, port } = seaweed) {
  return {
    AUTOPILOT_BACKUP_URL: `s3://backups/a b/${group.name}/`,
    AUTOPILOT_BACKUP_ENDPOINT: `http://${host}:${port}`,
  };
}

scenario('continuous backup outlasts an outage of the bucket', { size: 1, redisArgs: AOF }, async (group) => {
  const proxy = await StoreProxy.start('127.0.0.1', seaweed);
  try {
    useBackups(group, { ...CONTINUOUS, ...inS3(group, proxy.endpoint) });
    const { primary: host } = await group.start();
    await host.redis('INCR', 'count');
    await shipped(host);

    proxy.interrupt('reset');
    await host.redis('INCR', 'count');
    await host.redis('BGREWRITEAOF');
    await host.redis('INCR', 'count');
    await logged(group, /Cannot write s3:/);
    await eventually(
      () => metric(host, 'backup_lag_seconds'),
      (value) => value.toBeGreaterThan(2),
    );
    expect((await troubleOf(host, 'backup-failed')).reason).toMatch(/^Continuous backup fails: Cannot write s3:/);
    proxy.restore();
    await shipped(host);
    await eventually(
      () => host.status(),
      (status) => status.toMatchObject({ troubles: [] }),
    );

    await loseEverything(group);
    proxy.interrupt('reset');
    await host.start();
    expect((await troubleOf(host, 'restore-failed')).reason).toContain('Cannot list s3://backups/a b/');
    proxy.restore();
    await group.settled();
    expect(await host.redis('GET', 'count')).toBe('3');
  } finally {
    proxy.close();
  }
});

scenario('two live groups of one name share a prefix unharmed', { size: 1 }, async (group) => {
  const twin = new Group({ main: await bundle(), name: group.name, size: 1 });
  try {
    await twin.prepare();
    for (const each of [group, twin]) useBackups(each, { ...inS3(group), AUTOPILOT_BACKUP_KEEP: '1' });
    const [{ primary: host }, { primary: other }] = await Promise.all([group.start(), twin.start()]);
    await backupNow(group);
    // More than one part of an upload.
    const large = randomBytes(17 << 20);
    await host.redis('MSET', 'owner', 'group', 'large', large);
    await other.redis('SET', 'owner', 'twin');
    const ids = [await backupNow(group), await backupNow(twin)];
    expect((await backups(group)).map(({ id }) => id)).toEqual(ids);

    await loseEverything(group, { keepRecord: true });
    await group.start();
    expect(await host.redis('GET', 'owner')).toBe('group');
    const digest = await host.redis('EVAL', "return redis.sha1hex(redis.call('GET', 'large'))", 0);
    expect(digest).toBe(createHash('sha1').update(large).digest('hex'));

    const [denied, absent] = await Promise.all([
      group.cli(['backup', 'list'], { AWS_SECRET_ACCESS_KEY: 'not-the-secret' }),
      group.cli(['backup', 'list', '--backup-url', 's3://no-such-bucket']),
    ]);
    for (const { code, stderr } of [denied, absent])
      expect([code, stderr]).toEqual([1, expect.stringMatching(/^Cannot list s3:/)]);
    expect(denied.stderr).not.toContain('not-the-secret');
  } finally {
    await twin.close();
  }
});

scenario(
  'backups work in a bucket that is strict and locks them',
  { size: 1, redisArgs: AOF },
  async (group, atEnd) => {
    const Bucket = 'locked';
    await seaweed.client.send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket: true }));
    const ObjectLockConfiguration = {
      ObjectLockEnabled: 'Enabled',
      Rule: { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } },
    };
    await seaweed.client.send(new PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }));
    const server = await startStrictServer(seaweed);
    atEnd(server.close);
    const bucket = { AUTOPILOT_BACKUP_URL: `s3://${Bucket}`, AUTOPILOT_BACKUP_ENDPOINT: server.endpoint };
    useBackups(group, { ...CONTINUOUS, ...bucket, AUTOPILOT_BACKUP_KEEP: '1' });

    // Each upload arrives unanswered, and may then not be repeated.
    Object.assign(server.rules, { isLocked: () => true, losesAnswers: true });
    const { primary: host } = await group.start();
    await host.redis('SET', 'key', 'value');
    await shipped(host);
    expect(await succeed(group, ...(await withServer('backup', 'verify')))).toContain('with 1 key.');
    server.rules.losesAnswers = false;

    const snapshots = async () => (await backups(group)).filter(({ kind }) => kind === 'snapshot').map(({ id }) => id);
    const locked = await backupNow(group);
    await backupNow(group);
    server.rules.isLocked = (path) => path.endsWith(`${locked}.json`);
    // More than one part of an upload.
    await host.redis('SET', 'large', randomBytes(17 << 20));
    const { stdout, stderr } = await group.cli(['backup', 'now']);
    expect(stderr).toMatch(`${locked}.json: The object is locked.`);
    expect(await snapshots()).toEqual([locked, stdout.trim()]);
    await succeed(group, 'restore', '--from', locked, '--to', join(group.dir, 'locked.rdb'));
  },
);

scenario('the bucket and STS are reached through a proxy', { size: 1 }, async (group, atEnd) => {
  const [ca, proxy] = await Promise.all([authority(group.dir), startTinyproxy(group.dir)]);
  atEnd(proxy.stop);
  const { 'tls.crt': cert, 'tls.key': key } = await ca.issue('localhost');
  const [secure, plain] = [await startStrictServer(seaweed, { cert, key }), await startStrictServer(seaweed)];
  for (const server of [secure, plain]) atEnd(server.close);
  const [caFile, tokenFile] = [join(group.dir, 'ca.pem'), join(group.dir, 'token')];
  writeFileSync(caFile, ca.pem);
  writeFileSync(tokenFile, 'a token');
  useBackups(group, {
    ...inS3(group),
    AUTOPILOT_BACKUP_ENDPOINT: secure.endpoint,
    NODE_EXTRA_CA_CERTS: caFile,
    HTTPS_PROXY: proxy.url,
    http_proxy: proxy.url,
  });
  const { primary: host } = await group.start();
  expect(proxy.requests()).toEqual([`CONNECT ${new URL(secure.endpoint).host}`]);

  /** Gives what a command complains of, and the requests that it sent through the proxy. */
  const run = async (env, command = 'list') => {
    const before = proxy.requests().length;
    const { code, stderr } = await group.cli(['backup', command], env);
    for (const secret of [PROXY_PASSWORD, btoa(`user:${PROXY_PASSWORD}`)]) expect(stderr).not.toContain(secret);
    return { complaint: code === 0 ? null : stderr, proxied: proxy.requests().slice(before).join('\n') };
  };
  const noKeys = {
    AWS_ACCESS_KEY_ID: undefined,
    AWS_SECRET_ACCESS_KEY: undefined,
    NO_PROXY: 'example.test, localhost',
  };
  const role = { AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/backup', AWS_WEB_IDENTITY_TOKEN_FILE: tokenFile };
  expect(await run({ ...noKeys, ...role, AWS_ENDPOINT_URL_STS: `${plain.endpoint}/sts` })).toEqual({
    complaint: null,
    proxied: `POST ${plain.endpoint}/sts/`,
  });
  const metadata = { AWS_CONTAINER_CREDENTIALS_FULL_URI: `${plain.endpoint}/credentials` };
  expect(await run({ ...noKeys, ...metadata })).toEqual({ complaint: null, proxied: '' });

  const inRange = { AUTOPILOT_BACKUP_ENDPOINT: plain.endpoint, NO_PROXY: '127.0.0.0/8' };
  expect(await run(inRange)).toEqual({ complaint: null, proxied: '' });

  // The SDK sends a body of this size with `Expect: 100-continue`. DEBUG must not reveal the login.
  await host.redis('SET', 'large', randomBytes(3 << 20));
  const upload = await run({ AUTOPILOT_BACKUP_ENDPOINT: plain.endpoint, DEBUG: '*' }, 'now');
  expect(upload).toEqual({ complaint: null, proxied: expect.stringMatching(/^PUT http:.*rdb.gz/) });

  expect((await run({ HTTPS_PROXY: `user:not-${PROXY_PASSWORD}@${proxy.address}` })).complaint).toMatch(
    new RegExp(`HTTP 40[17] [^]*HTTPS_PROXY .* http://${proxy.address}\\. .* add localhost to NO_PROXY`),
  );
  const unescaped = await run({ HTTPS_PROXY: `http://localhost:1/${PROXY_PASSWORD}@${proxy.address}` });
  expect(unescaped.complaint).toContain('HTTPS_PROXY is not the address of an HTTP proxy');
  expect((await run({ NODE_EXTRA_CA_CERTS: undefined })).complaint).toContain('NODE_EXTRA_CA_CERTS');
});

import {
  copyFileSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { PATIENT } from '../security/support.ts';
import { eventually, failedOver, save, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { AOF, backupNow, backups, filesIn, logged, loseEverything, metric } from './support.ts';
import { refused, setEnv, useBackups, withServer } from './support.ts';

for (const [mode, redisArgs, keepRecord] of [
  ['entrypoint', [], false],
  ['sidecar', AOF, true],
]) {
  const options = { mode, redisArgs, size: 2, password: 'pass word', env: PATIENT };
  scenario(`a group that lost every disk restores its snapshot (${mode})`, options, async (group) => {
    useBackups(group);
    const { primary, replicas } = await group.start();
    await primary.redis('SET', 'kept', 'yes', 'PXAT', 4_000_000_000_000);
    await eventually(
      () => replicas[0].redis('GET', 'kept'),
      (value) => value.toBe('yes'),
    );
    const { stdout, stderr } = await group.cli(['backup', 'now']);
    expect(stderr).toContain(`Took the snapshot ${stdout.trim()} from ${replicas[0].name}`);
    expect(await succeed(group, 'backup', 'list')).toContain(stdout.trim());
    expect(await succeed(group, ...(await withServer('backup', 'verify')))).toContain('with 1 key.');

    await loseEverything(group, { keepRecord });
    await group.start();
    for (const host of group.hosts) expect(await host.redis('PEXPIRETIME', 'kept')).toBe(4_000_000_000_000);
    expect(group.journal.text()).not.toContain('pass word');
  });
}

describe('on Valkey', () => {
  const options = { size: 1 };
  beforeAll(async () => {
    options.redisServer = await findProgram('valkey-server', '9');
  });

  scenario("a snapshot keeps a hash field's expiry", options, async (group) => {
    useBackups(group);
    const { primary } = await group.start();
    await primary.redis('HSETEX', 'hash', 'PXAT', 4_000_000_000_000, 'FIELDS', 1, 'field', 'value');
    await succeed(group, 'backup', 'now');
    await loseEverything(group);
    await group.start();
    expect(await primary.redis('HPEXPIRETIME', 'hash', 'FIELDS', 1, 'field')).toEqual([4_000_000_000_000]);
  });
});

scenario('a blank group waits for a bucket that it cannot read, and names damage', { size: 1 }, async (group) => {
  const dir = useBackups(group);
  const { primary: host } = await group.start();
  await host.redis('SET', 'version', 'old');
  const good = await backupNow(group);
  await host.redis('SET', 'version', 'new');
  const bad = await backupNow(group);
  const [file] = filesIn(dir, new RegExp(`${bad}.rdb.gz`));
  truncateSync(file, statSync(file).size - 9);

  const complaint = await refused(group, 'restore', '--from', bad, '--yes');
  expect(complaint).toContain(`${bad}.rdb.gz is damaged`);
  expect(complaint).toContain(`restore --from ${good}`);
  expect(await host.redis('GET', 'version')).toBe('new');

  await loseEverything(group);
  renameSync(dir, `${dir}.away`);
  await host.start();
  expect((await troubleOf(host, 'restore-failed')).reason).toContain('Cannot list');
  renameSync(`${dir}.away`, dir);
  await eventually(
    async () => (await troubleOf(host, 'restore-failed')).reason,
    (value) => value.toMatch(`${bad}.rdb.gz is damaged`),
  );
  await expect(host.redis('SET', 'version', 'blank')).rejects.toThrow(/READONLY|NOREPLICAS/);

  await host.kill();
  setEnv(group, { AUTOPILOT_RESTORE_FALLBACK: 'true' });
  await group.start();
  expect(await host.redis('GET', 'version')).toBe('old');
});

scenario('a schedule takes one snapshot per group, and keeps the newest', { size: 2, env: PATIENT }, async (group) => {
  const dir = useBackups(group, { AUTOPILOT_BACKUP_SCHEDULE: '*/2 * * * * *', AUTOPILOT_BACKUP_KEEP: '2' });
  const { primary, replicas } = await group.start();
  const taken = (host) => group.journal.text(host.name).match(/(?<=Took the snapshot )\S+/g) ?? [];
  await waitFor('three snapshots', () => taken(primary).length >= 3);
  await waitFor('the first to be deleted', () => filesIn(dir, new RegExp(taken(primary)[0])).length === 0);
  expect(filesIn(dir, /\.json$/).length).toBeGreaterThanOrEqual(2);
  expect(taken(replicas[0])).toEqual([]);
  expect(await metric(primary, 'backup_last_success_timestamp_seconds')).toBeGreaterThan(Date.now() / 1000 - 120);
  const page = async () => (await fetch(`http://${replicas[0].host}:${replicas[0].plan.httpPort}/`)).text();
  await waitFor("a replica's page to show it", async () => /Last snapshot: \d{4}-.* UTC/.test(await page()));

  renameSync(dir, `${dir}.away`);
  const { reason } = await troubleOf(primary, 'backup-failed');
  expect(reason).toMatch(/^Snapshots fail: Cannot .*ENOENT/);
  const [status, doctor] = await Promise.all([group.cli(['status']), group.cli(['doctor'])]);
  for (const { stdout } of [status, doctor]) expect(stdout).toContain('backup-failed');
  expect(await primary.status()).toMatchObject({ ready: true, writable: true });
});

scenario('a snapshot that is cut short neither appears nor prunes', { size: 1 }, async (group) => {
  const dir = useBackups(group, { AUTOPILOT_BACKUP_KEEP: '1' });
  const { primary: host } = await group.start();
  await host.redis('SET', 'key', 'value');
  const good = await backupNow(group);

  await host.redis('CONFIG', 'SET', 'rdb-key-save-delay', 60_000_000);
  const failing = refused(group, 'backup', 'now');
  await waitFor('the upload to begin', () => filesIn(dir, /\.part$/).length > 0);
  await host.redis('CLIENT', 'KILL', 'TYPE', 'replica');
  expect(await failing).toContain('before the snapshot was whole');
  expect((await backups(group)).map(({ id }) => id)).toEqual([good]);
  expect(filesIn(dir, /backups\/.*\.\w+$/)).toHaveLength(2);
});

scenario("a user's own RDB seeds a group, and wins over its backups", { size: 1, redisArgs: AOF }, async (group) => {
  useBackups(group);
  const { primary: host } = await group.start();
  await host.redis('CONFIG', 'SET', 'repl-diskless-sync', 'no');
  await host.redis('SET', 'from', 'the file');
  const file = join(group.dir, 'mine.rdb');
  await succeed(group, 'restore', '--from', await backupNow(group), '--to', file);
  expect(await refused(group, 'restore', '--to', file)).toContain('exists already');
  await host.redis('SET', 'from', 'the bucket');
  await backupNow(group);

  await loseEverything(group);
  copyFileSync(file, join(host.dataDir, 'dump.rdb'));
  setEnv(group, { AUTOPILOT_BACKUP_CONTINUOUS: 'true' });
  await group.start();
  expect(await host.redis('GET', 'from')).toBe('the file');
  await logged(group, /Continuous backup goes on/);
});

scenario('a restore that is cut short is undone', { size: 1, mode: 'sidecar' }, async (group) => {
  const dir = useBackups(group);
  const { primary: host } = await group.start();
  await host.redis('MSET', 'a', 'old', 'b', 'old');
  const id = await backupNow(group);
  await host.redis('MSET', 'a', 'new', 'b', 'new');

  // Redis dies while it loads, and comes back with the RDB that it was sent.
  await host.redis('CONFIG', 'SET', 'key-load-delay', 60_000_000);
  const failing = refused(group, 'restore', '--from', id, '--yes');
  await logged(group, /Loading DB in memory/);
  renameSync(dir, `${dir}.away`);
  host.killRedis();
  expect(await failing).toContain('The restore did not happen');
  await group.settled();
  expect(await host.redis('MGET', 'a', 'b')).toEqual(['new', 'new']);

  // A blank member is killed while it loads. It must load from the bucket again, and not trust what is on its disk.
  await loseEverything(group);
  await host.start();
  await troubleOf(host, 'restore-failed');
  await host.redis('CONFIG', 'SET', 'key-load-delay', 60_000_000);
  renameSync(`${dir}.away`, dir);
  await waitFor('Redis to be sent the RDB', () => statSync(join(host.dataDir, 'dump.rdb')));
  await host.kill();
  await group.start();
  expect(group.journal.text()).toMatch(/what it had loaded is dropped[^]*Restored the state/);
  expect(await host.redis('MGET', 'a', 'b')).toEqual(['old', 'old']);
});

scenario('a request that cannot be met is refused with its remedy', { size: 1 }, async (group) => {
  const dir = useBackups(group);
  const { primary: host } = await group.start();
  const [none, unsaid, noUrl] = await Promise.all([
    refused(group, 'backup', 'verify'),
    refused(group, 'restore', '--yes'),
    group.cli(['backup', 'list'], { AUTOPILOT_BACKUP_URL: '' }),
  ]);
  expect(none).toContain('has no backup of this group');
  expect(unsaid).toContain('Give --at TIME or --from ID');
  expect(noUrl.stderr).toContain('No backup URL is set');

  const id = await backupNow(group);
  await host.redis('SET', 'later', '1');
  const [unconfirmed, early, unknown, noServer] = await Promise.all([
    refused(group, 'restore', '--from', id),
    refused(group, 'restore', '--at', '1d ago', '--yes'),
    refused(group, 'restore', '--from', '../x', '--yes'),
    refused(group, 'backup', 'verify', '--redis-server', join(dir, 'none')),
  ]);
  expect(unconfirmed).toContain('Add --yes');
  expect(early).toContain('The oldest backup is of');
  expect(unknown).toContain('has no backup "../x"');
  expect(noServer).toContain('--redis-server');
  expect(await host.redis('GET', 'later')).toBe('1');

  const [manifest] = filesIn(dir, /\.json$/);
  writeFileSync(manifest, readFileSync(manifest, 'utf8').replace('"format": 1', '"format": 2'));
  expect(await refused(group, 'backup', 'verify')).toContain('Use a newer release');

  await host.kill();
  rmSync(manifest);
  setEnv(group, { AUTOPILOT_BACKUP_CONTINUOUS: 'true' });
  await host.start();
  await logged(group, /Continuous backup needs the append-only file.*appendonly yes/);
  await host.kill();
  setEnv(group, { AUTOPILOT_BACKUP_SCHEDULE: '61 * * * *' });
  await host.start();
  expect(await host.agent.exited).toBe(1);
  await logged(group, /backup schedule "61 \* \* \* \*" does not fit/);
});

const NO_PERSISTENCE = { size: 2, redisArgs: ['--save', '', '--databases', '2000'], env: PATIENT };

scenario('after a crash, the newer of a backup and an old dump.rdb wins', NO_PERSISTENCE, async (group) => {
  useBackups(group);
  let settled = await group.start();
  const inHighDb = (host, ...command) =>
    host.redis('EVAL', "redis.call('SELECT', 1999) return redis.call(unpack(ARGV))", 0, ...command);
  const write = async (value) => {
    await inHighDb(settled.primary, 'SET', 'from', value);
    await eventually(
      () => inHighDb(settled.replicas[0], 'GET', 'from'),
      (read) => read.toBe(value),
    );
  };
  const crash = async () => {
    for (const host of group.hosts) host.freeze('redis');
    for (const host of group.hosts) host.killRedis();
    settled = await failedOver(group, settled);
    return Promise.all(group.hosts.map((host) => inHighDb(host, 'GET', 'from')));
  };

  await write('an old file');
  for (const host of group.hosts) await save(host);
  await write('the backup');
  await backupNow(group);
  expect(await crash()).toEqual(['the backup', 'the backup']);
  expect(settled.record.history.at(-1)).toMatchObject({ cause: 'restore', lossy: true });
  expect(readFileSync(filesIn(settled.primary.dataDir, /set-aside.*rdb$/)[0], 'latin1')).toContain('an old file');
  expect(await succeed(group, ...(await withServer('backup', 'verify')))).toContain('with 1 key.');

  // The files look older than the backup, as when their clock is behind that of the member that made it.
  await backupNow(group);
  await write('a new file');
  for (const host of group.hosts) {
    await save(host);
    utimesSync(join(host.dataDir, 'dump.rdb'), new Date(), new Date(Date.now() - 3_600_000));
  }
  expect(await crash()).toEqual(['a new file', 'a new file']);
});

// Prints the peak memory for a full window, as in docs/benchmarks.md:
// npx vitest run --config test/backup/benchmark.config.ts benchmark-window
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { nameBackup } from '../../src/features/backup/format/layout.ts';
import { putManifest, putRdb, putSegment } from '../../src/features/backup/format/objects.ts';
import { scenario } from '../support/scenario.ts';
import { PATIENT, peakOfCommand } from './benchmark-support.ts';
import { AOF, CONTINUOUS, setEnv, useBackups, withServer } from './support.ts';

const SEGMENTS_PER_DAY = 172_800;
const SEGMENTS_PER_BASE = 20_000;
const EMPTY_RDB = Buffer.from('REDIS0009\xff\0\0\0\0\0\0\0\0', 'latin1');
const COMMAND = Buffer.from('*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n');

function write(file, content) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

/** Makes up a stream with two segments a second, which ended a minute ago. */
async function fill(dir, owner, segments) {
  const bucket = { put: async (key, body) => write(join(dir, key), Buffer.isBuffer(body) ? body : await buffer(body)) };
  const stream = { ...owner, epoch: 1, tag: 'aaaaaaaa' };
  const startMs = Date.now() - 60_000 - segments * 500;
  for (let index = 0; index < segments; index++) {
    const atMs = startMs + index * 500;
    await putSegment(bucket, stream, index, [{ atMs, data: COMMAND }]);
    if (index % SEGMENTS_PER_BASE > 0) continue;
    const base = nameBackup({ ...stream, kind: 'base', atMs });
    await putManifest(bucket, base, { member: 'm', firstSegment: index, ...(await putRdb(bucket, base, [EMPTY_RDB])) });
  }
}

/** Serves a folder as an S3 bucket, since a real server takes many minutes to fill. Only the client is measured. */
async function serveAsS3(dir) {
  const keys = new Set(
    readdirSync(dir, { recursive: true })
      .filter((key) => /\.(gz|json)$/.test(key))
      .sort(),
  );
  const list = (query) => {
    const [prefix, after] = [query.get('prefix'), query.get('continuation-token') ?? ''];
    const page = [...keys]
      .filter((key) => key.startsWith(prefix) && key > after)
      .sort()
      .slice(0, 1000);
    const next = page.length === 1000 ? `<NextContinuationToken>${page.at(-1)}</NextContinuationToken>` : '';
    const facts = `<LastModified>2026-03-01T14:05:29.000Z</LastModified><ETag>"${'0'.repeat(32)}"</ETag><Size>99</Size>`;
    const contents = page.map((key) => `<Contents><Key>${key}</Key>${facts}</Contents>`).join('');
    return `<ListBucketResult><Name>b</Name>${next}${contents}</ListBucketResult>`;
  };
  const server = createServer(async (call, response) => {
    const [{ pathname, searchParams }, body] = [new URL(call.url, 'http://any'), await buffer(call)];
    const key = pathname.slice('/b/'.length);
    if (call.method === 'GET') return response.end(key ? readFileSync(join(dir, key)) : list(searchParams));
    if (call.method === 'PUT') write(join(dir, key), body);
    else rmSync(join(dir, key), { force: true });
    keys[call.method === 'PUT' ? 'add' : 'delete'](key);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

const peakMiB = (pid) => Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);

for (const place of ['a folder', 'S3']) {
  for (const segments of [SEGMENTS_PER_DAY / 24, SEGMENTS_PER_DAY]) {
    const name = `${segments} segments in ${place}`;
    scenario(name, { size: 1, redisArgs: AOF, env: PATIENT }, async (group, atEnd) => {
      const dir = useBackups(group);
      const { primary: host, record } = await group.start();
      await host.stop();
      await fill(dir, { group: group.name, groupId: record.groupId }, segments);
      if (place === 'S3') {
        const server = await serveAsS3(dir);
        atEnd(() => void server.close());
        const endpoint = `http://127.0.0.1:${server.address().port}`;
        setEnv(group, { AUTOPILOT_BACKUP_URL: 's3://b', AUTOPILOT_BACKUP_ENDPOINT: endpoint });
      }
      const show = (what, peak) => console.log(`${name}, ${what}: ${peak} MiB`);

      const listed = await peakOfCommand(group, 'backup', 'list', '--json');
      show('list', listed.peakMiB);
      const newest = JSON.parse(listed.stdout).backups.at(-1);
      const verified = await peakOfCommand(group, ...(await withServer('backup', 'verify')));
      expect(verified.stdout).toContain(newest.until);
      show('verify', verified.peakMiB);

      // The window is four hours shorter than a day, so that the worker's first prune has a base's segments to delete.
      setEnv(group, { ...CONTINUOUS, AUTOPILOT_BACKUP_WINDOW: '20h' });
      await group.start();
      const folder = join(dir, group.name, 'v1', record.groupId, 'streams', 'aaaaaaaa');
      const kept = segments < SEGMENTS_PER_DAY ? segments : segments - SEGMENTS_PER_BASE;
      while (readdirSync(folder).length > kept) await sleep(10_000);
      await sleep(10_000);
      const { pid } = host.agent;
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
      const worker = children.find((child) => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('worker'));
      show('the worker that streams and prunes', peakMiB(worker));
      show('the agent', peakMiB(pid));
    });
  }
}

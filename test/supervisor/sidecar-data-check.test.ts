import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { agentPath } from '../../src/adapters/data-dir/paths.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { checkDataFiles } from '../../src/adapters/supervisor/data-file-check.ts';
import { startRedis } from '../redis/bare-redis.ts';
import { scenario } from '../support/scenario.ts';

const AOF = /(^|\/)appendonly\.aof(\.\d+\.incr\.aof)?$/;

async function pathWithCheckers() {
  return dirname(await findProgram('redis-server')) + delimiter + process.env.PATH;
}

function fileIn(dir, pattern) {
  return readdirSync(dir, { recursive: true }).find((file) => pattern.test(file));
}

describe.concurrent('in sidecar mode', () => {
  for (const [kind, redisArgs, pattern] of [
    ['AOF', ['--appendonly', 'yes'], AOF],
    ['RDB', ['--save', '3600', '1', '--dbfilename', 'mine.rdb'], /^mine\.rdb$/],
  ]) {
    const options = { mode: 'sidecar', size: 2, redisArgs };
    scenario(`a damaged ${kind} is set aside only once another member holds the data`, options, async (group) => {
      for (const host of group.hosts) host.env.PATH = await pathWithCheckers();
      const { primary, replicas } = await group.start();
      const [replica] = replicas;
      await primary.redis('SET', 'key', 'value');
      await waitFor('the key to replicate', () => replica.redis('GET', 'key'));
      await replica.stop();
      await primary.stop();
      const name = fileIn(replica.dataDir, pattern);
      const damaged = readFileSync(join(replica.dataDir, name)).fill('!', 20, 40);
      writeFileSync(join(replica.dataDir, name), damaged);

      await replica.start();
      await waitFor('the advice', () => group.journal.text(replica.name).includes('No other member is known to hold'));
      expect(readFileSync(join(replica.dataDir, name))).toEqual(damaged);

      await primary.start();
      await group.settled();
      expect(await replica.redis('GET', 'key')).toBe('value');
      const setAside = agentPath(replica.dataDir, 'setAside');
      expect(readFileSync(join(setAside, readdirSync(setAside)[0], name))).toEqual(damaged);
    });
  }
});

test('an AOF that ends early, wherever that is, does not count as damaged', async () => {
  const redis = await startRedis(['--appendonly', 'yes', '--appendfsync', 'always']);
  await redis.connect().set('k', 'v');
  await redis.kill();
  const aofDir = join(redis.dir, 'appendonlydir');
  const manifest = join(aofDir, 'appendonly.aof.manifest');
  const files = { appendOnly: true, aof: join(redis.dir, 'appendonly.aof'), aofDir, manifest };
  const file = join(redis.dir, fileIn(redis.dir, AOF));
  vi.stubEnv('PATH', await pathWithCheckers());
  const { length } = readFileSync(file);
  for (let cut = 0; cut < 28; cut++) {
    truncateSync(file, length - cut);
    expect(await checkDataFiles(files, new AbortController().signal), `without its last ${cut} bytes`).toBe('sound');
  }
  vi.stubEnv('PATH', redis.dir);
  expect(await checkDataFiles(files, new AbortController().signal)).toBe('unknown');
  vi.unstubAllEnvs();
});

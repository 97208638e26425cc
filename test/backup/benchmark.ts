// Prints the figures in docs/benchmarks.md: npx vitest run --config test/backup/benchmark.config.ts
import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { scenario } from '../support/scenario.ts';
import { PATIENT, peakOfCommand, timed } from './benchmark-support.ts';
import { startSeaweed } from './seaweed.ts';
import { AOF, CONTINUOUS, loseEverything, setEnv, shipped, useBackups, withServer } from './support.ts';

const VALUE_BYTES = 1000;
const LOSS_ROUNDS = 5;
const GZIP = "process.stdin.pipe(require('zlib').createGzip({level:1,chunkSize:256<<10})).pipe(process.stdout)";

async function withS3(group, use) {
  mkdirSync(join(group.dir, 's3'));
  const { endpoint, stop } = await startSeaweed(join(group.dir, 's3'));
  await use({ AUTOPILOT_BACKUP_URL: 's3://backups/bench', AUTOPILOT_BACKUP_ENDPOINT: endpoint }).finally(stop);
}

for (const megabytes of [100, 1000]) {
  scenario(`${megabytes} MB`, { size: 1, redisArgs: ['--save', ''], env: PATIENT }, async (group) => {
    useBackups(group);
    const { primary } = await group.start();
    const redis = await connectTo(primary, 60_000);
    for (let batch = 0; batch < megabytes; batch++) {
      const text = randomBytes(500_000).toString('hex');
      const pair = (_, n) => [`${batch}:${n}`, text.slice(n * VALUE_BYTES, (n + 1) * VALUE_BYTES)];
      await redis.mset(Array.from({ length: 1000 }, pair).flat());
    }
    redis.disconnect();

    const cli = (...args) => peakOfCommand(group, ...args);
    const script = '"$0" -p "$1" --rdb - | "$2" -e "$3" > "$4"';
    const words = [
      await findProgram('redis-cli'),
      primary.redisPort,
      process.execPath,
      GZIP,
      join(group.dir, 'plain.gz'),
    ];
    const plain = await timed('sh', ['-c', script, ...words.map(String)]);
    const show = (what, { seconds, peakMiB }) => {
      const ratio = (seconds / plain.seconds).toFixed(2);
      console.log(
        `${megabytes} MB, ${what}: ${seconds.toFixed(1)} s (x${ratio}), ${peakMiB} MiB, load ${loadavg()[0]}`,
      );
    };
    console.log(`${megabytes} MB, redis-cli --rdb and gzip: ${plain.seconds.toFixed(1)} s, load ${loadavg()[0]}`);
    show('snapshot to a folder', await cli('backup', 'now'));
    const verified = await cli(...(await withServer('backup', 'verify')));
    show('verify', verified);
    expect(verified.stdout).toContain(`with ${megabytes * 1000} keys`);
    await withS3(group, async (env) => {
      setEnv(group, env);
      show('first snapshot to a new S3 server', await cli('backup', 'now'));
      show('snapshot to S3', await cli('backup', 'now'));
    });
  });
}

scenario('writes lost when everything dies under load', { redisArgs: AOF, env: PATIENT }, (group) =>
  withS3(group, async (env) => {
    useBackups(group, { ...env, ...CONTINUOUS });
    let { primary } = await group.start();
    for (let round = 0; round < LOSS_ROUNDS; round++) {
      await shipped(primary);
      const { stdout } = await timed('ps', ['-o', 'pid=,rss=,args=', '--ppid', String(primary.agent.pid)]);
      const [, workerPid, workerKiB] = /(\d+) +(\d+) .*backup worker/.exec(stdout);
      console.log(`The worker holds ${Math.round(workerKiB / 1024)} MiB.`);
      const redis = await connectTo(primary, 60_000);
      const acks = [];
      for (const endMs = performance.now() + 4000 + 130 * round; performance.now() < endMs; await sleep(5)) {
        const batch = redis.pipeline();
        for (let n = 0; n < 50; n++) batch.set(`key:${n}`, randomBytes(50).toString('hex'));
        const replies = await batch.incr('batches').exec();
        acks.push({ count: replies.at(-1)[1], atMs: performance.now() });
      }
      // The backup worker is killed first, or it would ship the last writes while the members die.
      process.kill(Number(workerPid), 'SIGKILL');
      redis.disconnect();
      await loseEverything(group);
      ({ primary } = await group.start());

      const restored = Number(await primary.redis('GET', 'batches'));
      const lost = acks.filter(({ count }) => count > restored);
      const lostMs = lost.length === 0 ? 0 : acks.at(-1).atMs - lost[0].atMs;
      console.log(
        `Lost the last ${Math.round(lostMs)} ms: ${lost.length * 51} of ${acks.length * 51} writes, load ${loadavg()[0]}`,
      );
      expect(restored).toBeGreaterThanOrEqual(acks[0].count - 1);
    }
  }),
);

/** Redis ignores SIGTERM and refuses SHUTDOWN while it writes its first AOF, as it does after every full sync. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { MODES, scenario, succeed } from '../support/scenario.ts';

const SAVE_DELAY_US = 2_000_000;

async function startSlowAof(group) {
  const { primary, replicas } = await group.start();
  const [replica] = replicas;
  await primary.redis('SET', 'the-key', 'value');
  await waitFor('the key to replicate', () => replica.redis('GET', 'the-key'));
  await replica.redis('CONFIG', 'SET', 'rdb-key-save-delay', SAVE_DELAY_US, 'appendonly', 'yes');
  return replica;
}

function aofOf(host) {
  const dir = join(host.dataDir, 'appendonlydir');
  const [, base] = /^file (\S+) .*type b/m.exec(readFileSync(join(dir, 'appendonly.aof.manifest'), 'utf8'));
  return readFileSync(join(dir, base), 'latin1');
}

describe.concurrent('a replica that is writing its first AOF', () => {
  for (const mode of MODES) {
    scenario(`finishes it and stops in order, in ${mode} mode`, { mode, size: 2 }, async (group) => {
      const replica = await startSlowAof(group);
      const stopped = replica.stop();
      await waitFor('Redis to exit by itself', () => group.journal.text(replica.name).includes('bye bye'));
      expect(await stopped).toBe(0);
      expect(aofOf(replica)).toContain('the-key');
    });
  }

  scenario('finishes it and takes part in a rolling restart', { mode: 'sidecar', size: 2 }, async (group) => {
    const replica = await startSlowAof(group);
    const runId = await replica.info('run_id');
    await succeed(group, 'restart');
    expect(await replica.info('run_id')).not.toBe(runId);
  });
});

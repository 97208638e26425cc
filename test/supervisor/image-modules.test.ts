// On a stand-in for the official Redis image, with a real module: see container.ts.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, normalize } from 'node:path';
import { pino } from 'pino';
import { describe, expect, test } from 'vitest';
import { agentPath } from '../../src/adapters/data-dir/paths.ts';
import { FROM_IMAGE } from '../../src/adapters/redis-conf/image-modules.ts';
import { planRedis } from '../../src/adapters/redis-conf/plan.ts';
import { prestart } from '../../src/agent/prestart.ts';
import { loadSettings } from '../../src/config/load.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { backupNow, useBackups } from '../backup/support.ts';
import { save, scenario, succeed } from '../support/scenario.ts';
import { scratchDir } from '../support/scratch.ts';
import { makeImage, runInContainer } from './container.ts';

const ALONE = { size: 1, env: { AUTOPILOT_FAILURE_TIMEOUT: '500ms' } };

/** Stores a value of the module's own type, and expects it back after CONFIG REWRITE and a crash. */
async function survivesRewrite(group) {
  const [host] = group.hosts;
  await host.start();
  await waitFor('a write', () => host.redis('FT.SUGADD', 'words', 'hello', 1));
  const modules = await host.redis('MODULE', 'LIST');
  await save(host);
  await host.redis('CONFIG', 'REWRITE');
  const runId = await host.info('run_id');
  host.killRedis();
  await waitFor('a new Redis', async () => (await host.info('run_id')) !== runId);
  expect(await waitFor('the data', () => host.redis('FT.SUGGET', 'words', 'he'))).toEqual(['hello']);
  // The agent disconnects the clients of a Redis that it parks.
  expect((await waitFor('its modules', () => host.redis('MODULE', 'LIST'))).sort()).toEqual(modules.sort());
  return modules.find(([, name]) => name === 'ft');
}

describe.concurrent("the image's modules are loaded once", () => {
  scenario('in sidecar mode', { ...ALONE, mode: 'sidecar' }, async (group) => {
    runInContainer(group.hosts[0], await makeImage(group.dir));
    await survivesRewrite(group);
    // The script has gone by this line, so the agent must not take it away before Redis reads it.
    expect(readFileSync(agentPath(group.hosts[0].dataDir, 'redisConf'), 'utf8')).toMatch(/^loadmodule .*redisearch/m);
    expect(group.journal.text()).not.toContain('server aborting');
  });

  scenario(
    "in sidecar mode, with the user's own line and its arguments",
    { ...ALONE, mode: 'sidecar' },
    async (group) => {
      const image = await makeImage(group.dir);
      group.hosts[0].plan.redisArgs = ['--loadmodule', image.module, 'MINPREFIX', '1'];
      runInContainer(group.hosts[0], image);
      expect(await survivesRewrite(group)).toContainEqual(['MINPREFIX', '1']);
      expect(group.journal.text()).not.toContain('server aborting');
    },
  );

  scenario(
    "in sidecar mode, where the image's entrypoint starts Redis",
    { ...ALONE, mode: 'sidecar' },
    async (group) => {
      const args = ['redis-server', '/data/autopilot/redis.conf', '--replicaof', '127.0.0.1', '0'];
      const [[host], image] = [group.hosts, await makeImage(group.dir)];
      runInContainer(host, image, args);
      await survivesRewrite(group);

      // A new pod finds a rewritten configuration on its volume.
      await waitFor('a rewrite', () => host.redis('CONFIG', 'REWRITE'));
      await host.kill();
      runInContainer(host, image);
      await host.start();
      expect(await waitFor('the data', () => host.redis('FT.SUGGET', 'words', 'he'))).toEqual(['hello']);
    },
  );

  scenario('in entrypoint mode, and in the scratch Redis that verifies a backup', ALONE, async (group) => {
    const { server } = await makeImage(group.dir);
    group.hosts[0].plan.redisServer = server;
    useBackups(group);
    await survivesRewrite(group);
    await group.settled();
    await backupNow(group);
    expect(await succeed(group, 'backup', 'verify', '--redis-server', server)).toContain('with 1 key.');
    const without = await group.cli(['backup', 'verify', '--redis-server', server], {
      AUTOPILOT_IMAGE_MODULES: 'false',
    });
    expect(without.stderr).toMatch(/Its log ends: /);
  });
});

test('no module is added that the user has seen to, or outside an image, and both modes agree on that', async () => {
  const dir = scratchDir();
  const { bin, server, module } = await makeImage(dir);
  rmSync(server);
  writeFileSync(server, '#!/bin/sh\nshift\nprintf "%s\\n" "$@"', { mode: 0o755 });
  const settingsWith = (env) => loadSettings({}, { AUTOPILOT_DATA_DIR: dir, ...env });
  const addedTo = (command, env) =>
    planRedis(settingsWith(env), command).directives.flatMap(({ where, args }) => (where === FROM_IMAGE ? args : []));

  async function added(args, env = {}) {
    await prestart(settingsWith(env), [server, ...args], pino({ level: 'silent' }));
    const words = execFileSync('sh', [agentPath(dir, 'startScript'), server, agentPath(dir, 'redisConf')]);
    const bySidecar = (String(words).match(/(?<=^--loadmodule\n).*/gm) ?? []).map(normalize);
    expect(addedTo([server, ...args], env)).toEqual(bySidecar);
    return bySidecar;
  }

  expect(await added([])).toEqual([module]);
  expect(await added(['--loadmodule', '/opt/redisearch/other.so'])).toEqual([module]);
  expect(await added(['--loadmodule', module, 'NOGC'])).toEqual([]);
  expect(await added(['--LoadModule', '/my modules/libredisearch-2.so'])).toEqual([]);
  expect(await added([], { AUTOPILOT_IMAGE_MODULES: 'false' })).toEqual([]);
  expect(addedTo(['nice', server])).toEqual([module]);
  expect(addedTo([join(bin, 'docker-entrypoint.sh'), server])).toEqual([]);

  // This is the layout of valkey-bundle.
  mkdirSync(join(dir, 'usr/lib/valkey'), { recursive: true });
  renameSync(module, join(dir, 'usr/lib/valkey/libsearch.so'));
  renameSync(join(bin, 'docker-entrypoint.sh'), join(bin, 'bundle-docker-entrypoint.sh'));
  expect(await added([])).toEqual([join(dir, 'usr/lib/valkey/libsearch.so')]);
  rmSync(join(bin, 'bundle-docker-entrypoint.sh'));
  expect(await added([])).toEqual([]);
});

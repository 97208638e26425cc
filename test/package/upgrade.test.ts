import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect } from 'vitest';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { backups, useBackups } from '../backup/support.ts';
import { configure, linesOf, PATIENT } from '../jobs/support.ts';
import { eventually, scenario, succeed } from '../support/scenario.ts';
import { bundle, sharedStore } from '../support/shared.ts';

/** No file of the next release is of any use to an agent of this one. */
const NEXT_RELEASE = 'throw new Error("This is the next release.");';

const UPGRADES = {
  removed: (dist) => rmSync(dist, { recursive: true }),
  'replaced, as by npm': (dist) => {
    const names = readdirSync(dist);
    rmSync(dist, { recursive: true });
    mkdirSync(dist);
    for (const name of names) writeFileSync(join(dist, name), NEXT_RELEASE);
  },
  'copied over': (dist) => writeFileSync(join(dist, 'main.js'), NEXT_RELEASE),
};

/** Starts the group from a copy of dist/, and gives that copy. The group's command line keeps the original. */
async function startFromCopy(group) {
  const dist = join(group.dir, 'dist');
  cpSync(dirname(await bundle()), dist, { recursive: true });
  writeFileSync(join(group.dir, 'package.json'), '{ "type": "module" }');
  const original = group.hosts[0].plan.autopilot;
  for (const { plan } of group.hosts) plan.autopilot = [process.execPath, join(dist, 'main.js')];
  const settled = await group.start();
  for (const { plan } of group.hosts) plan.autopilot = original;
  return { dist, ...settled };
}

describe.concurrent.each(Object.entries(UPGRADES))('when dist/ is %s', (_name, upgrade) => {
  scenario('agents still load their features', { size: 2, store: 'consul', env: PATIENT }, async (group) => {
    const store = await sharedStore('consul');
    const { CONSUL_HTTP_TOKEN } = await store.adminEnv();
    const service = `app-${group.name}`;
    const admin = adminOf(`http://${store.host}:${store.port}/v1`, CONSUL_HTTP_TOKEN);
    await admin('PUT', '/agent/service/register', { body: { Name: service, Port: 81 } });
    for (const host of group.hosts) {
      configure(host, {});
      Object.assign(host.env, { CONSUL_HTTP_TOKEN });
    }
    const { dist, primary, record } = await startFromCopy(group);
    upgrade(dist);

    expect(await primary.http('/metrics')).toMatchObject({ code: 200, body: expect.stringContaining('autopilot_') });

    await succeed(group, 'config', 'set', 'maxmemory', '64mb');
    for (const host of group.hosts) {
      expect(await host.redis('CONFIG', 'GET', 'maxmemory')).toContain(String(64 * 1024 * 1024));
    }

    configure(primary, {
      tasks: { note: { command: 'echo ran >> $OUT/task', interval: '100ms' } },
      watches: { [service]: 'echo $AUTOPILOT_WATCH_INSTANCES >> $OUT/watch' },
    });
    expect(await primary.cli(['reload'])).toMatchObject({ code: 0 });
    await waitFor('the task', () => linesOf(primary, 'task').length > 0);
    await eventually(
      () => linesOf(primary, 'watch'),
      (lines) => lines.toEqual(['127.0.0.1:81']),
    );

    expect((await group.settled()).record.epoch).toBe(record.epoch);
  });

  scenario('an agent still starts its backup worker', { size: 1, env: PATIENT }, async (group) => {
    useBackups(group, { AUTOPILOT_BACKUP_SCHEDULE: '* * * * * *' });
    const { dist } = await startFromCopy(group);
    upgrade(dist);

    // One worker may have started before the upgrade.
    const before = (await backups(group)).length;
    await waitFor('two more snapshots', async () => (await backups(group)).length >= before + 2);
    expect(group.journal.text()).not.toContain('The backup worker');
  });
});

import { randomBytes } from 'node:crypto';
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { findProgram } from '../support/programs.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { backupNow, useBackups } from '../backup/support.ts';
import { save, scenario, troubleOf } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';
import { holds, spread } from './support.ts';
import { stateIsWritten, twinOf, watchForHarm } from './twins.ts';

async function startCopy(group, atEnd, options) {
  const copies = [];
  for (const host of group.hosts) copies.push(await twinOf(group, host, atEnd, options));
  await Promise.all(copies.map((copy) => copy.start()));
  return copies;
}

async function expectOwnLife(group, copies, value) {
  const { primary, replicas, record } = await group.settled(copies);
  expect(record.members.map(({ httpPort }) => httpPort)).toEqual(copies.map(({ plan }) => plan.httpPort));
  expect(await primary.redis('GET', 'key')).toBe(value);
  await spread(primary, replicas, 'of the copy');
  for (const host of group.hosts) await holds(host, 'of the original');
  return primary;
}

describe.concurrent('a copy of a group', () => {
  for (const [what, hasRecord, copiesDisk] of [
    ['the Lease', true, false],
    ['the volumes', false, true],
    ['both', true, true],
  ]) {
    scenario(
      `with ${what} in another namespace lives by itself`,
      { store: 'kubernetes', password: 'copied', size: 2 },
      async (group, atEnd) => {
        const { primary, replicas, record } = await group.start();
        await spread(primary, replicas, 'of the original');
        for (const host of group.hosts) await save(host);
        const expectNoHarm = await watchForHarm(group);
        const namespace = `drill-${randomBytes(4).toString('hex')}`;
        const env = { ...(await (await sharedStore('kubernetes')).adminEnv()), AUTOPILOT_NAMESPACE: namespace };
        expect(
          (
            await Child.run(
              [await findProgram('kubectl'), '--cache-dir', group.dir, 'create', 'namespace', namespace],
              env,
            )
          ).code,
        ).toBe(0);
        const store = await openStore({ store: 'kubernetes', group: group.name, namespace, env });
        atEnd(() => store.close());
        if (hasRecord) await store.compareAndSet(record, null);
        await stateIsWritten(group);

        await expectOwnLife(
          group,
          await startCopy(group, atEnd, { env, copiesDisk }),
          copiesDisk ? 'of the original' : null,
        );
        await expectNoHarm();
      },
    );
  }

  scenario(
    'in another store stays parked until `fork`, and then keeps its own backups',
    { password: 'copied' },
    async (group, atEnd) => {
      const bucket = useBackups(group);
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, 'of the original');
      await backupNow(group);
      for (const host of group.hosts) await save(host);
      await stateIsWritten(group);
      const refused = await group.cli(['fork']);
      expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('is a live member of the group')]);

      await group.settled();
      const expectNoHarm = await watchForHarm(group, { mayTouchRecord: true });
      cpSync(join(group.dir, 'store'), join(group.dir, 'copy'), { recursive: true });
      const env = { AUTOPILOT_STORE: pathToFileURL(join(group.dir, 'copy')).href };
      const copies = await startCopy(group, atEnd, { env, copiesDisk: true });
      for (const copy of copies)
        expect((await troubleOf(copy, 'name-in-use')).remedy).toContain('redis-autopilot fork');
      expect(await group.cli(['fork'], env)).toMatchObject({ code: 0 });
      await expectOwnLife(group, copies, 'of the original');
      expect(await group.cli(['backup', 'now'], env)).toMatchObject({ code: 0 });
      expect(readdirSync(join(bucket, group.name, 'v1'))).toHaveLength(2);
      await expectNoHarm();
    },
  );
});

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { holds, says, spread } from '../field/support.ts';
import { findProgram } from '../support/programs.ts';
import { scenario } from '../support/scenario.ts';

function dataOf({ dataDir }) {
  const names = readdirSync(dataDir, { recursive: true }).filter((name) => /^(dump|appendonly)/.test(name));
  const files = names.filter((name) => statSync(join(dataDir, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(dataDir, name), 'hex')]));
}

for (const [mode, appendonly] of [
  ['entrypoint', 'no'],
  ['sidecar', 'yes'],
]) {
  const options = { mode, size: 2, redisArgs: ['--appendonly', appendonly] };
  scenario(
    `an older Redis leaves a newer one's files alone, and the cure is named (${mode})`,
    options,
    async (group) => {
      const [older, newer] = await Promise.all(['7.2', '8'].map((version) => findProgram('redis-server', version)));
      for (const host of group.hosts) host.plan.redisServer = newer;
      const { primary, replicas } = await group.start();
      const [host] = replicas;
      await spread(primary, replicas, 'kept');
      const version = await host.info('redis_version');
      await host.stop();
      const before = dataOf(host);
      expect(before).toHaveProperty(['dump.rdb']);

      // To the older checker of data files, they look damaged.
      host.env.PATH = dirname(older) + delimiter + process.env.PATH;
      host.plan.redisServer = older;
      await host.start();
      await says(group, host, new RegExp(`Run Redis ${version} or later. In containers, name one exact image`));
      await host.kill();
      expect(dataOf(host)).toEqual(before);

      host.plan.redisServer = newer;
      await host.start();
      await holds(host, 'kept');
    },
  );
}

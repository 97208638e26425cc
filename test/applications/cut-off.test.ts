import { join } from 'node:path';
import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, scenario, succeed } from '../support/scenario.ts';
import { ClientHost, writableMember } from './client-host.ts';
import { expectForAll, UNHARMED } from './expectations.ts';

const ROOT = join(import.meta.dirname, '../..');
const options = { store: 'consul', network: true, env: { AUTOPILOT_FAILURE_TIMEOUT: undefined }, timeoutMs: 420_000 };

for (const lost of [['peers'], ['peers', 'store']]) {
  scenario(
    `no application minds that its first agent is cut off from ${lost.join(' and ')}`,
    options,
    async (group) => {
      const first = await group.start();
      const [cutOff, other] = first.replicas;
      await group.partition(cutOff, lost);
      // What the agent last heard of the primary is then out of date too.
      await group.settled([first.primary, other]);
      await succeed(group, 'switchover');
      const { primary } = await failedOver(group, first, [first.primary, other]);
      await waitFor('the agent to be unsure', async () => (await cutOff.status()).primary === null);

      const failuresSinceStart = [];
      const clients = await ClientHost.create(group.network, () => writableMember(group));
      try {
        const suite = await clients.startSuite(ROOT, {
          sentinels: [cutOff, other, first.primary].map(({ host, plan }) => `${host}:${plan.sentinelPort}`),
          masterName: group.name,
          addresses: ['sentinel'],
          log: (name, line) => {
            group.journal.add(name, line);
            if (/^(failed|exited with) /.test(line)) failuresSinceStart.push(`${name}: ${line}`);
          },
        });
        expectForAll('cut off', await suite.end(primary), { ...UNHARMED, errors: [] });
        expect(failuresSinceStart).toEqual([]);
      } finally {
        await clients.close();
      }
    },
  );
}

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { startStoreServer } from '../support/store-server.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { scratchDir } from '../support/scratch.ts';
import { openCluster } from './cluster.ts';

const PER_NAMESPACE = 100;
/** Longer than the rest between two passes over a group that is not ready. */
const QUIET_MS = 6000;

test('200 resources converge through a kill, and then cause no requests, also after a restart', async () => {
  // A server of its own, as this load would starve the groups of other tests.
  const server = await startStoreServer('kubernetes', { dir: scratchDir() });
  onTestFinished(() => server.stop());
  const spaces = [await openCluster(server, 'east'), await openCluster(server, 'west')];
  const [cluster] = spaces;
  await cluster.install('--all-namespaces');
  for (let index = 0; index < PER_NAMESPACE; index++) {
    await Promise.all(spaces.map((space) => space.declare(`group-${index}`, { persistence: { size: '0.5Gi' } })));
  }

  const startedMs = performance.now();
  const killed = await cluster.startOperator('--all-namespaces');
  await waitFor('the work to be under way', () => killed.writes().length > 300);
  await killed.kill();
  const operator = await cluster.startOperator('--all-namespaces');
  for (const space of spaces) {
    for (let index = 0; index < PER_NAMESPACE; index++) {
      await space.reported(`group-${index}`, 'WaitingForKubernetes', 200_000);
    }
  }
  const writes = killed.writes().length + operator.writes().length;
  console.log(`Converged in ${Math.round(performance.now() - startedMs)} ms, with ${writes} writes.`);

  for (const space of spaces) {
    const counts = { StatefulSet: 1, Service: 4, ConfigMap: 1, Secret: 2, RoleBinding: 1, PodDisruptionBudget: 1 };
    for (const [kind, each] of Object.entries(counts)) {
      const objects = await space.list(kind, '?labelSelector=app.kubernetes.io/managed-by=redis-autopilot-operator');
      expect(objects, kind).toHaveLength(each * PER_NAMESPACE);
    }
  }
  expect(operator.log).not.toContain('"warn"');

  const restarted = await cluster.startOperator('--all-namespaces');
  const counts = () => [operator.requests.length, restarted.requests.length];
  const before = counts();
  await sleep(QUIET_MS);
  console.log(`Peak memory: ${operator.peakMiB()} MiB to converge, and ${restarted.peakMiB()} MiB after a restart.`);
  expect(restarted.writes()).toEqual([]);
  expect(counts()).toEqual(before);

  // The silence is not that of a dead operator.
  await operator.kill();
  await spaces[1].remove('Service', 'group-99-primary');
  await waitFor('the repair', () => spaces[1].get('Service', 'group-99-primary'));
}, 300_000);

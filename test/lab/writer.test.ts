// A judge that cannot fail proves nothing. Here there is no agent, and the promises are broken by hand.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { ask, infoField } from '../../src/tools/lab/client.ts';
import { Network } from '../../src/tools/lab/network.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { Writer } from '../../src/tools/lab/writer.ts';
import { hasNamespaces } from '../support/scenario.ts';

async function startRedis(name, { address, launcher } = { address: '127.0.0.1', launcher: [] }) {
  const target = { name, host: address, redisPort: await freePort() };
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
  const flags = `--port ${target.redisPort} --bind ${address} --protected-mode no --repl-diskless-sync no`.split(' ');
  const child = new Child(
    [...launcher, await findProgram('redis-server'), ...flags, '--dir', dir],
    process.env,
    () => {},
  );
  onTestFinished(async () => {
    await child.killWithChildren();
    rmSync(dir, { recursive: true });
  });
  await waitFor('Redis to start', () => ask(target, 'PING'));
  return target;
}

async function replicateUnderLoad(a, b) {
  await ask(b, 'REPLICAOF', a.host, a.redisPort);
  await waitFor('the sync', async () => infoField(await ask(b, 'INFO'), 'master_link_status') === 'up');
  const writer = new Writer({ targets: () => [a, b] });
  onTestFinished(() => writer.stop());
  await waitFor('a confirmed write', () => writer.history.writes.some((write) => write.confirmed));
  return writer;
}

test('the writer sees a second primary, refused writes and lost confirmed writes', async () => {
  const [a, b] = [await startRedis('a'), await startRedis('b')];
  const writer = await replicateUnderLoad(a, b);
  expect(writer.history.refusals).toEqual([]);

  await ask(b, 'REPLICAOF', 'NO', 'ONE');
  for (const { name } of [b, a, b]) {
    const sinceMs = performance.now();
    await waitFor(`a write on ${name}`, () =>
      writer.history.writes.some((w) => w.member === name && w.sentAtMs > sinceMs),
    );
  }
  for (const target of [a, b]) await ask(target, 'CONFIG', 'SET', 'min-replicas-to-write', 1);
  await waitFor('a refusal', () => writer.history.refusals.length);

  const verdict = await writer.audit(b);
  expect(verdict.overlaps).toMatchObject([{ members: ['a', 'b'] }]);
  expect(verdict.refused[0].error).toContain('NOREPLICAS');
  expect(new Set(verdict.lost.map((write) => write.member))).toEqual(new Set(['a']));
  expect(verdict.lostConfirmed).toEqual([]);
  await ask(b, 'CONFIG', 'SET', 'min-replicas-to-write', 0);
  await ask(b, 'FLUSHALL');
  expect((await writer.audit(b)).lostConfirmed).toHaveLength(verdict.confirmed);
});

test.runIf(hasNamespaces)('a cut stops replication but not clients, until it is healed', async () => {
  const network = await Network.create();
  onTestFinished(() => network.close());
  const [a, b] = [await startRedis('a', await network.addHost()), await startRedis('b', await network.addHost())];
  const writer = await replicateUnderLoad(a, b);

  await network.cut([[a.host, b.host]]);
  await writer.progress();
  const verdict = await writer.audit(b);
  expect(verdict.lost.length).toBeGreaterThanOrEqual(20);
  expect(verdict.lostConfirmed).toEqual([]);

  await network.heal();
  await waitFor('the replica to catch up', async () => (await writer.audit(b)).lost.length === 0);
});

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Group } from '../../src/tools/lab/group.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { bundle, sharedStore } from './shared.ts';

/** The failure timeout of every scenario. */
export const T = 1_000;

export const MODES = ['entrypoint', 'sidecar'];

/** Namespaces need root. CI must have it, so there the tests that need them run, and fail, without. */
export const hasNamespaces = process.getuid() === 0 || Boolean(process.env.CI);

/**
 * A test of a real group, whose hosts are made but not started. `options` are a Group's, but `store` may be the kind of a
 * shared store. The group is closed however the test ends, and a failure prints its members' logs.
 * `run` also gets the way to have something else closed then.
 */
export function scenario(name, options, run) {
  test
    .runIf(hasNamespaces || !options.network)
    .concurrent(name, { timeout: options.timeoutMs }, async ({ onTestFailed, onTestFinished }) => {
      const group = new Group({
        ...options,
        main: await bundle(),
        store: typeof options.store === 'string' ? await sharedStore(options.store) : options.store,
        env: { AUTOPILOT_FAILURE_TIMEOUT: `${T}ms`, ...options.env },
      });
      onTestFinished(() => group.close());
      onTestFailed(() => void process.stderr.write(`\nLogs of "${name}":\n${group.journal.text()}\n`));
      await group.prepare();
      await run(group, onTestFinished);
    });
}

/** Waits until these hosts have settled in a later epoch than `before`, which is what `settled` gave earlier. */
export async function failedOver(group, before, hosts = group.hosts) {
  const elected = async () => (await Promise.all(hosts.map((host) => host.status()))).some(isLater);
  const isLater = (status) => status?.writable && status.epoch > before.record.epoch;
  await waitFor('a new primary', elected);
  return group.settled(hosts);
}

/** Waits until a member's status names this trouble, and gives it. */
export function troubleOf(host, code) {
  const find = async () => (await host.status())?.troubles.find((trouble) => trouble.code === code);
  return waitFor(`${host.name} to report ${code}`, find);
}

/** Like `expect.poll`, which loses its context when a concurrent test ends. */
export function eventually(read, assert) {
  return waitFor('an expectation', async () => (assert(expect(await read())), true), { timeoutMs: 30_000 });
}

/** Redis refuses to save until it has reaped the child of its last sync. */
export function save(host) {
  return waitFor(`${host.name} to save`, () => host.redis('SAVE'));
}

/** Gives something that must not happen the time in which it would. */
export function outlast(timeouts) {
  return sleep(timeouts * T);
}

/**
 * Ends a scenario: the group settles and takes writes, no confirmed write is lost, there were never two primaries,
 * no failover was lossy, and every replica comes to hold what the primary holds.
 */
export async function expectPromisesKept(group, writer, hosts = group.hosts) {
  await group.settled(hosts);
  await writer.progress();
  const { primary, replicas, record } = await group.settled(hosts);
  const verdict = await writer.audit(primary);
  expect(verdict.overlaps).toEqual([]);
  expect(verdict.lostConfirmed).toEqual([]);
  if (replicas.length > 0) expect(verdict.confirmed).toBeGreaterThan(0);
  expect(record.history.filter((change) => change.lossy)).toEqual([]);
  for (const replica of replicas) {
    await waitFor(`${replica.name} to hold the primary's data`, async () => {
      const [ours, theirs] = await Promise.all([writer.survivors(replica), writer.survivors(primary)]);
      return ours.size === theirs.size && [...ours].every((id) => theirs.has(id));
    });
  }
  return verdict;
}

/** Runs a command that must succeed, and gives what it printed. */
export async function succeed(group, ...args) {
  const { code, stdout, stderr } = await group.cli(args);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Agents that go by the names of a group's members, and are not those members. */
import { cpSync, mkdtempSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readState } from '../../src/adapters/data-dir/state.ts';
import { Host } from '../../src/tools/lab/host.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';

/** A host with the name and settings of `original`, and addresses of its own. It is not started. */
export async function twinOf(group, original, atEnd, { env = {}, copiesDisk = false, password } = {}) {
  const { address = original.host, launcher = [] } = (await group.network?.addHost()) ?? {};
  const ports = { redisPort: await freePort(), httpPort: await freePort(), sentinelPort: await freePort() };
  const plan = { ...original.plan, ...ports, host: address, launcher, dir: mkdtempSync(join(group.dir, 'twin-')) };
  const journal = { add: (source, text) => group.journal.add(`${source}'`, text) };
  const twin = new Host({ ...plan, password: password ?? plan.password, env: { ...plan.env, ...env } }, journal);
  atEnd(() => twin.close());
  if (copiesDisk) copyDisk(original, twin);
  return twin;
}

export function copyDisk(from, to) {
  const isKept = (path) =>
    !/\.(sock|fifo|tmp)$|temp-/.test(path) && statSync(path, { throwIfNoEntry: false }) !== undefined;
  cpSync(from.dataDir, to.dataDir, { recursive: true, filter: isKept });
}

/** Gives the check that the group has noticed nothing since now: no new record, no resync, no lost write. */
export async function watchForHarm(group, { mayTouchRecord = false } = {}) {
  const { primary, record } = await group.settled();
  const writer = await group.write(10);
  const syncs = async () => [await primary.info('sync_full'), await primary.info('sync_partial_ok')];
  const syncsBefore = await syncs();
  return async () => {
    await writer.progress();
    const { revision, members, ...now } = (await group.settled()).record;
    expect(record).toMatchObject(now);
    expect(members).toMatchObject(record.members);
    if (!mayTouchRecord) expect(revision).toBe(record.revision);
    expect(await syncs()).toEqual(syncsBefore);
    expect((await writer.audit(primary)).lost).toEqual([]);
  };
}

/** A state file follows the record within a failure timeout. */
export function stateIsWritten(group) {
  const isWritten = ({ dataDir }) =>
    readState(dataDir)?.record?.roster.some(({ standing }) => standing === 'voter') && readState(dataDir).data;
  return waitFor('the state files', () => group.hosts.every(isWritten));
}

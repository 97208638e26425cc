import { constants } from 'node:fs';
import { access, readdir, stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { describeError, errorCode } from '../../base/errors.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import { agentDir, agentPath } from '../../adapters/data-dir/paths.ts';
import { readState } from '../../adapters/data-dir/state.ts';
import type { Settings } from '../../config/schema.ts';
import { fail, failure, mebibytes, ok, warn, type DoctorFinding } from './finding.ts';

const LEAST_FREE_BYTES = 16 * 2 ** 20;

/** Also gives the record in the state file, so that the members can be checked while the store is down. */
export async function checkDataDir(
  { dataDir, name }: Settings,
  usedBytes: number,
): Promise<{ findings: DoctorFinding[]; record: GroupRecord | null }> {
  const cause = await whyUnwritable(agentDir(dataDir));
  if (cause !== null) {
    const remedy = "Give the agent's user a writable folder there, or name another with --data-dir.";
    return { findings: [fail('data-dir', `Cannot write to ${dataDir}: ${cause}.`, remedy)], record: null };
  }

  const { bavail, bsize } = await statfs(await nearestExisting(dataDir));
  const findings = [checkSpace(dataDir, bavail * bsize, usedBytes)];
  const setAside = agentPath(dataDir, 'setAside');
  const kept = await readdir(setAside).catch(() => []);
  if (kept.length > 0) {
    const message = `${setAside} holds data that a resync would have overwritten, in ${kept.length} folder(s).`;
    findings.push(warn('set-aside', message, 'Take from it what you need, then delete it.'));
  }
  try {
    const saved = readState(dataDir);
    if (saved && name !== undefined && saved.name !== name) {
      const message = `The data belongs to the member ${saved.name}, but the settings name this one ${name}.`;
      findings.push(fail('state-file', message, `Use --name ${saved.name}, or another data directory.`));
    }
    return { findings, record: saved?.record ?? null };
  } catch (error) {
    return { findings: [...findings, failure('state-file', error)], record: null };
  }
}

/** A resync writes a new snapshot beside the old one, and after a lossy failover a copy is set aside too. */
export function checkSpace(dataDir: string, freeBytes: number, usedBytes: number): DoctorFinding {
  const message = `${dataDir} is writable and has ${mebibytes(freeBytes)} free.`;
  const wantedBytes = Math.max(LEAST_FREE_BYTES, 2 * usedBytes);
  if (freeBytes >= wantedBytes) return ok('data-dir', message);
  const remedy = `Free ${mebibytes(wantedBytes)} or more, so that a resync and a set-aside copy both fit.`;
  return (freeBytes < LEAST_FREE_BYTES ? fail : warn)('data-dir', message, remedy);
}

/** Gives null if this user may write in the folder, or may create it. */
export async function whyUnwritable(folder: string): Promise<string | null> {
  try {
    const existing = await nearestExisting(folder);
    if (!(await stat(existing)).isDirectory()) return `${existing} is not a folder`;
    await access(existing, constants.W_OK | constants.X_OK);
    return null;
  } catch (error) {
    return describeError(error);
  }
}

async function nearestExisting(path: string): Promise<string> {
  try {
    await stat(path);
    return path;
  } catch (error) {
    if (errorCode(error) !== 'ENOENT' && errorCode(error) !== 'ENOTDIR') throw error;
    return nearestExisting(dirname(path));
  }
}

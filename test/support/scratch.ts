import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { describeError, UserError } from '../../src/base/errors.ts';

/** A folder that is removed after the test. */
export function scratchDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'autopilot-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function scratchFile(name, content) {
  const file = join(scratchDir(), name);
  writeFileSync(file, content);
  return file;
}

export function recordingLog() {
  const entries = [];
  const log = pino({ level: 'debug' }, { write: (line) => entries.push(JSON.parse(line)) });
  return { log, entries, logged: () => entries.map(({ msg }) => msg).join('\n') };
}

/** What the user is told when `action` is refused. Success, or any other error, fails the test. */
export async function refusal(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof UserError) return describeError(error);
    throw error;
  }
  throw new Error('Expected a refusal.');
}

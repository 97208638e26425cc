import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { keyringOf } from '../../src/config/credentials/keyring.ts';
import { loadSettings } from '../../src/config/load.ts';
import { PodAnnotations } from '../../src/features/discovery/kubernetes/annotations.ts';
import { recordingLog, scratchFile } from '../support/scratch.ts';

const status = { name: 'a', members: [], troubles: [], lag: null };

test('lag is rounded down to a few steps, and is taken off a member that is no linked replica', () => {
  const annotations = new PodAnnotations({ settings: loadSettings({}, {}) });
  const shown = (lag) => annotations.of({ ...status, lag })['redis-autopilot/lag-seconds'];
  expect([0, 999, 1000, 29_999, 1e9].map((ms) => shown({ ms }))).toEqual(['0', '0', '1', '10', '3600']);
  expect(shown(null)).toBeNull();
});

test('a change of the password is noted with its time', async () => {
  const file = scratchFile('password', 'old');
  const settings = loadSettings({}, { AUTOPILOT_REDIS_PASSWORD_FILE: file });
  const annotations = new PodAnnotations({ settings });
  onTestFinished(keyringOf(settings).watch(recordingLog().log));
  const changedAt = () => annotations.of(status)['redis-autopilot/password-changed'];
  expect(changedAt()).toBeUndefined();
  writeFileSync(file, 'a new one');
  await expect.poll(changedAt).toMatch(/^\d{4}-.*Z$/);
});

test('the agent tells its version from its first write, by which the operator knows what it can do', () => {
  const annotations = new PodAnnotations({ settings: loadSettings({}, {}) });
  expect(annotations.of(status)['redis-autopilot/agent']).toMatch(/^\d+\.\d+\.\d+/);
});

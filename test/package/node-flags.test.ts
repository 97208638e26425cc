import { spawnSync } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { scenario } from '../support/scenario.ts';
import { scratchFile } from '../support/scratch.ts';
import { bundle } from '../support/shared.ts';

const commandLineOf = ({ pid }) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');

describe.runIf(process.platform === 'linux')("on the image's Node", async () => {
  const node = await findProgram('node', '24');

  scenario(
    'an agent gets its V8 flags on the command line, and keeps its process id',
    { size: 1, node },
    async (group) => {
      const { primary } = await group.start();
      expect(commandLineOf(primary.agent).slice(1, 4)).toEqual(['--optimize-for-size', '--no-opt', '--no-maglev']);
      expect(await primary.stop()).toBe(0);
    },
  );

  test('a secret may still come through an inherited descriptor', async () => {
    const env = { AUTOPILOT_REDIS_PASSWORD_FILE: '/dev/fd/3' };
    const stdio = ['ignore', 'ignore', 'pipe', openSync(scratchFile('secret', 'hunter2'), 'r')];
    const { stderr } = spawnSync(node, [await bundle(), 'run'], { env, stdio, encoding: 'utf8' });
    closeSync(stdio[3]);
    expect(stderr).toContain('No store is set.');
  });
});

import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { scenario } from '../support/scenario.ts';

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
});

// `npm run test:quick`: every test file that needs no server and no download.
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { quickTestFiles } from './support/quick.ts';

export default defineConfig({
  root: join(import.meta.dirname, '..'),
  test: {
    include: await quickTestFiles(),
    env: {
      // The lab can neither find a program in this cache folder nor fetch one into it, so a test that tries fails.
      XDG_CACHE_HOME: '/dev/null/test:quick-may-fetch-nothing',
      SIMULATOR_SEEDS: '100',
    },
    testTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
    maxWorkers: 3,
  },
});

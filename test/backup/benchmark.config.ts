import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/backup/benchmark.ts', 'test/backup/benchmark-window.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 1_800_000,
    // It takes long to delete the files of a full window.
    hookTimeout: 300_000,
    maxConcurrency: 1,
    disableConsoleIntercept: true,
  },
});

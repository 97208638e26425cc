import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, symlinkSync, mkdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { Daemon } from '../../src/tools/lab/servers/daemon.ts';
import { failureOf, scratchDir } from './support.ts';

describe('findProgram', () => {
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  /** A machine with nothing on its PATH but these scripts. */
  function machine(scripts) {
    const [bin, cache] = [scratchDir(), scratchDir()];
    for (const [name, body] of Object.entries(scripts)) {
      writeFileSync(join(bin, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
    }
    vi.stubEnv('PATH', bin);
    vi.stubEnv('XDG_CACHE_HOME', cache);
    vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    return { bin, programs: join(cache, 'redis-autopilot', 'programs') };
  }
  const micromamba = 'echo "$8" >> "$0.calls"; mkdir -p "$4/bin"; cp "$0" "$4/bin/redis-server"';

  test('takes the PATH first, but fetches a given version', async () => {
    const { bin, programs } = machine({ 'redis-server': '', micromamba });
    expect(await findProgram('redis-server')).toBe(join(bin, 'redis-server'));
    expect(await findProgram('redis-server', '7.2')).toBe(join(programs, 'redis-server-7.2/bin/redis-server'));
    expect(readFileSync(join(bin, 'micromamba.calls'), 'utf8')).toBe('redis-server=7.2\n');
  });

  test('fetches once for all who ask at once', async () => {
    const { bin } = machine({ micromamba });
    expect(new Set(await Promise.all([1, 2, 3].map(() => findProgram('redis-server')))).size).toBe(1);
    expect(readFileSync(join(bin, 'micromamba.calls'), 'utf8')).toBe('redis-server\n');
  });

  test('does not wait for a fetcher that has died', async () => {
    const { programs } = machine({ micromamba });
    mkdirSync(programs, { recursive: true });
    symlinkSync(execFileSync('/bin/sh', ['-c', 'printf $$']).toString(), join(programs, 'redis-server.lock'));
    expect(await findProgram('redis-server')).toBe(join(programs, 'redis-server/bin/redis-server'));
  });

  test('says why a fetch failed, and leaves nothing behind', async () => {
    const { programs } = machine({ conda: 'mkdir "$4"; echo offline >&2; exit 1' });
    expect(await failureOf(findProgram('etcd'))).toContain('conda failed: offline');
    expect(readdirSync(programs)).toEqual([]);
  });

  test('says what to install when it has no way to fetch', async () => {
    machine({});
    expect(await failureOf(findProgram('kube-apiserver'))).toContain('conda install -c conda-forge kubernetes-server');
    expect(await failureOf(findProgram('redis-server'))).toMatch(/apt-get install redis-server.*brew install redis/);
  });
});

test('freePort never gives a port twice', async () => {
  expect(new Set(await Promise.all(Array.from({ length: 400 }, freePort))).size).toBe(400);
});

test('a server that exits at its start is reported with the end of its log', async () => {
  const daemon = new Daemon('/bin/sh', ['-c', 'echo bad flag; exit 3'], scratchDir());
  expect(await failureOf(daemon.start(() => Promise.reject(new Error('not yet'))))).toMatch(/exited with 3.*bad flag/s);
});

test('a frozen server does not outlive a parent that is killed', async () => {
  const dir = scratchDir();
  const outfile = join(dir, 'parent.mjs');
  const contents = `
    import { startStoreServer } from '../support/store-server.ts';
    const server = await startStoreServer('consul', { dir: process.argv[2] });
    await server.freeze();
    process.stdout.write(String(server.port));`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, format: 'esm', platform: 'node' });
  const parent = spawn(process.execPath, [outfile, dir], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const port = Number(await once(parent.stdout, 'data'));

  const isListening = () => {
    const socket = connect(port, '127.0.0.1');
    const connected = once(socket, 'connect').finally(() => socket.destroy());
    return connected.then(Boolean, () => false);
  };
  expect(await isListening()).toBe(true);
  parent.kill('SIGKILL');
  await expect.poll(isListening).toBe(false);
});

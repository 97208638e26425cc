// Owns what all test files share: one bundle, and one server of each kind of store.
// Each is made when a test first asks for it (see shared.ts), so a run of unit tests pays for none.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describeError } from '../../src/base/errors.ts';
import { findProgram } from './programs.ts';

async function build(dir) {
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  await promisify(execFile)(process.execPath, [join(import.meta.dirname, '../../scripts/build.js'), join(dir, 'dist')]);
  return join(dir, 'dist/main.js');
}

async function startStore(kind, dir) {
  const { startStoreServer } = await import('./store-server.ts');
  mkdirSync(dir);
  return startStoreServer(kind, { dir });
}

export default async function setup(project) {
  // The lab and the tests call ps and pgrep by name, and a slim system has neither.
  process.env.PATH += delimiter + dirname(await findProgram('ps'));
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-test-'));
  const stores = {};
  let bundle;
  project.onTestsRerun(() => (bundle = undefined));

  async function answer({ kind, method, args }) {
    if (!kind) return (bundle ??= build(dir));
    const store = await (stores[kind] ??= startStore(kind, join(dir, kind)));
    return method ? store[method](...args) : { kind, host: store.host, port: store.port };
  }

  // A socket in a private folder, as the answers hold the stores' tokens.
  const socketPath = join(dir, 'socket');
  const server = createServer(async (request, response) => {
    const reply = await answer(await json(request)).then(
      (value) => ({ value }),
      (error) => ({ error: describeError(error) }),
    );
    response.end(JSON.stringify(reply));
  });
  await once(server.listen(socketPath), 'listening');
  project.provide('sharedSocket', socketPath);

  return async () => {
    server.close();
    await Promise.allSettled(Object.values(stores).map(async (store) => (await store).stop()));
    rmSync(dir, { recursive: true, force: true });
  };
}

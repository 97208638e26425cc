// Runs the application suite in a container that has Debian's packages installed.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Suite } from '../../applications/suite.ts';
import { countOnOneConnection } from './one-connection.ts';
import { answerRequests } from './requests.ts';

const folder = mkdtempSync(join(tmpdir(), 'applications-'));
const runtimes = {
  ...{ node: process.execPath, python: 'python3', ruby: 'ruby', php: 'php.default', perl: 'perl', usr: '/usr' },
  env: { HOME: folder, PYTHONPYCACHEPREFIX: join(folder, 'python-cache') },
};
const lines = [];
let suites;
let primary;
let proxy;
let endCount;

answerRequests({
  start({ files, proxyHost, proxyLibraries, ...options }) {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    const log = (name, line) => lines.push(`${new Date().toJSON()} ${name} ${line}`);
    const common = { ...options, runtimes, folder, log };
    suites = [new Suite(common), new Suite({ ...common, proxyHost, addresses: ['proxy'], libraries: proxyLibraries })];
    primary = { host: options.host, redisPort: 6379 };
    proxy = { host: proxyHost, redisPort: 6379, password: options.password };
  },
  begin: () => Promise.all(suites.map((suite) => suite.begin())),
  /** Gives the results of those that connect directly, and of those that go through the proxy. */
  end: () => Promise.all(suites.map((suite) => suite.end(primary))),
  async beginCount() {
    endCount = await countOnOneConnection(proxy);
  },
  endCount: () => endCount(),
  log: () => lines.splice(0).join('\n'),
});

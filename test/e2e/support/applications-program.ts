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
let suite;
let primary;
let endCount;

answerRequests({
  /** Replaces any earlier suite. */
  start({ files, ...options }) {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    const log = (name, line) => lines.push(`${new Date().toJSON()} ${name} ${line}`);
    suite?.stop();
    suite = new Suite({ ...options, runtimes, folder, log });
    primary = { host: options.host, redisPort: 6379 };
  },
  begin: () => suite.begin(),
  end: () => suite.end(primary),
  async beginCount(target) {
    endCount = await countOnOneConnection(target);
  },
  endCount: () => endCount(),
  log: () => lines.splice(0).join('\n'),
});

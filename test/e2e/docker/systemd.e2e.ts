// No systemd runs here. The units are checked, and their command lines are run in containers with what systemd would set.
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { IMAGES, ROOT, run, until } from '../support/shell.ts';

const EXAMPLE = join(ROOT, 'examples/systemd');
const UNITS = ['redis-autopilot', 'redis-autopilot-proxy'].map((name) => join(EXAMPLE, `${name}.service`));

/** Gives the container's name. */
async function start(unit, credentials, network, variables) {
  const name = `autopilot-e2e-${randomBytes(3).toString('hex')}`;
  onTestFinished(() => run('docker', ['rm', '--force', '--volumes', name]));
  const [program, ...args] = /^ExecStart=(.*)/m.exec(readFileSync(unit, 'utf8'))[1].split(' ');
  await run('docker', [
    ...['run', '--detach', '--name', name, '--read-only', `--network=${network}`, `--entrypoint=${program}`],
    ...['-v', `${EXAMPLE}:/etc/redis-autopilot:ro`, '-v', `${credentials}:/run/credentials:ro`],
    ...['CREDENTIALS_DIRECTORY=/run/credentials', ...variables].flatMap((variable) => ['-e', variable]),
    ...[IMAGES.autopilot, ...args],
  ]);
  return name;
}

test('systemd finds no fault in the units', async () => {
  // It only warns of an unknown key, and still exits 0.
  expect(await run('sh', ['-c', 'systemd-analyze verify "$@" 2>&1', 'sh', ...UNITS])).not.toContain('redis-autopilot');
});

test("the units' command lines and configurations give a primary, and a proxy to it", async () => {
  const credentials = mkdtempSync(join(tmpdir(), 'autopilot-'));
  onTestFinished(() => rmSync(credentials, { recursive: true }));
  chmodSync(credentials, 0o755);
  writeFileSync(join(credentials, 'password'), 'from-systemd\n');

  // The two share a host, on which the member moves aside so that the proxy has its own file's ports.
  const alone = ['AUTOPILOT_STORE=file:///data/store', 'AUTOPILOT_BOOTSTRAP_EXPECT=1'];
  const aside = ['AUTOPILOT_REDIS_PORT=7000', 'AUTOPILOT_HTTP_PORT=7001'];
  const member = await start(UNITS[0], credentials, 'none', ['STATE_DIRECTORY=/data', ...alone, ...aside]);
  const proxy = await start(UNITS[1], credentials, `container:${member}`, ['AUTOPILOT_PEERS=127.0.0.1:7001']);

  for (const port of ['7000', '6379']) {
    const cli = (...command) =>
      run('docker', ['exec', member, ...command, 'redis-cli', '-e', '-p', port, 'SET', 'key', 'value']);
    expect(await until(`a write on ${port}`, () => cli('env', 'REDISCLI_AUTH=from-systemd'))).toBe('OK');
    await expect(cli()).rejects.toThrow('NOAUTH');
  }
  await run('docker', ['stop', '-t', '30', proxy]);
  expect(await run('docker', ['inspect', '-f', '{{.State.ExitCode}}', proxy])).toBe('0');
});

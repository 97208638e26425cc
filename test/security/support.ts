import { execFile } from 'node:child_process';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, symlinkSync, writeFileSync, existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { Redis } from 'ioredis';
import { findProgram } from '../support/programs.ts';

/** Slow enough that a busy machine causes no failover, where a test asserts that there is none. */
export const PATIENT = { AUTOPILOT_FAILURE_TIMEOUT: '4s' };

/** An authority, whose certificates name no address. `issue` gives the keys of a cert-manager Secret. */
export async function authority(parent) {
  const dir = mkdtempSync(join(parent, 'authority-'));
  const openssl = async (...args) => promisify(execFile)(await findProgram('openssl'), args, { cwd: dir });
  const request = (id, extensions, ...args) => {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(join(dir, `${id}.key`), privateKey.export({ type: 'pkcs8', format: 'pem' }));
    writeFileSync(
      join(dir, `${id}.cnf`),
      `[req]\nprompt=no\ndistinguished_name=dn\n[dn]\nCN=${id}\n[x]\n${extensions}\n`,
    );
    return openssl('req', '-new', '-config', `${id}.cnf`, '-key', `${id}.key`, ...args);
  };
  const read = (name) => readFileSync(join(dir, name), 'utf8');
  const root = basename(dir);
  await request(root, 'basicConstraints=critical,CA:TRUE', '-x509', '-extensions', 'x', '-days', '2', '-out', 'ca.crt');

  const issue = async (name = 'redis.test') => {
    const id = `1${randomBytes(7).toString('hex')}`;
    await request(id, `subjectAltName=DNS:${name}\nextendedKeyUsage=serverAuth,clientAuth`, '-out', `${id}.csr`);
    const signer = ['-CA', 'ca.crt', '-CAkey', `${root}.key`, '-set_serial', `0x${id}`, '-days', '1'];
    const extensions = ['-extfile', `${id}.cnf`, '-extensions', 'x'];
    await openssl('x509', '-req', '-in', `${id}.csr`, ...signer, ...extensions, '-out', `${id}.crt`);
    return { 'tls.crt': read(`${id}.crt`), 'tls.key': read(`${id}.key`), 'ca.crt': read('ca.crt') };
  };
  return { issue, pem: read('ca.crt') };
}

export function clientTls(secret) {
  return { cert: secret['tls.crt'], key: secret['tls.key'], ca: secret['ca.crt'], servername: 'redis.test' };
}

/** Writes a Secret's keys as the kubelet does: into a new folder, to which one link is then turned. */
export function mount(dir, keys) {
  mkdirSync(dir, { recursive: true });
  const version = mkdtempSync(join(dir, '..version-'));
  for (const [name, text] of Object.entries(keys)) writeFileSync(join(version, name), text);
  symlinkSync(version, join(dir, '..new'));
  const fresh = Object.keys(keys).filter((name) => !existsSync(join(dir, name)));
  renameSync(join(dir, '..new'), join(dir, '..data'));
  for (const name of fresh) symlinkSync(join('..data', name), join(dir, name));
  return dir;
}

/** One command on a connection with exactly these options. Gives the reply, or the error's message. */
export async function attempt(host, options, ...command) {
  const base = { host: host.host, port: host.redisPort, protocol: 2, lazyConnect: true, retryStrategy: null };
  const redis = new Redis({ ...base, enableReadyCheck: false, maintNotifications: 'disabled', ...options });
  let failure;
  redis.on('error', (error) => (failure ??= error));
  try {
    await redis.connect();
    const reply = await redis.call(...command);
    return failure ? `refused: ${failure.message}` : reply;
  } catch (error) {
    return `refused: ${(failure ?? error).message}`;
  } finally {
    redis.disconnect();
  }
}

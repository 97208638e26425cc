import { execFile } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../programs.ts';

export interface Certificate {
  readonly certFile: string;
  readonly keyFile: string;
  /** The same, as Node's TLS options for a client that trusts it. */
  readonly pem: { readonly ca: string; readonly cert: string; readonly key: string };
}

/** One self-signed certificate that is authority, server and client at once, for `host`, 127.0.0.1 and localhost. */
export async function makeCertificate(dir: string, host: string): Promise<Certificate> {
  const [certFile, keyFile, configFile] = [join(dir, 'cert.pem'), join(dir, 'key.pem'), join(dir, 'openssl.cnf')];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = privateKey.export({ type: 'sec1', format: 'pem' }).toString();
  const config = [
    '[req]',
    'prompt = no',
    'distinguished_name = subject',
    'x509_extensions = extensions',
    '[subject]',
    'CN = redis-autopilot-lab',
    '[extensions]',
    'basicConstraints = critical, CA:TRUE',
    `subjectAltName = DNS:localhost, IP:127.0.0.1, IP:${host}`,
  ];
  await writeFile(keyFile, key, { mode: 0o600 });
  await writeFile(configFile, `${config.join('\n')}\n`);
  const args = ['req', '-new', '-x509', '-sha256', '-days', '30', '-config', configFile, '-key', keyFile];
  await promisify(execFile)(await findProgram('openssl'), [...args, '-out', certFile]);
  const cert = await readFile(certFile, 'utf8');
  return { certFile, keyFile, pem: { ca: cert, cert, key } };
}

import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { pullRdb } from '../../src/features/backup/take/pull.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { startRedis, tempDir } from '../redis/bare-redis.ts';
import { authority, clientTls, mount } from '../security/support.ts';

// Redis 8 ends such a transfer with a TLS record that cannot be decrypted. Half the time, Node then destroys the socket.
test('a snapshot that has arrived whole over TLS is read, however the connection has ended since', async () => {
  const dir = tempDir();
  const secret = await (await authority(dir)).issue();
  const files = mount(join(dir, 'tls'), secret);
  const port = await freePort();
  const tlsFiles = { 'tls-cert-file': 'tls.crt', 'tls-key-file': 'tls.key', 'tls-ca-cert-file': 'ca.crt' };
  const tlsArgs = Object.entries(tlsFiles).flatMap(([name, file]) => [`--${name}`, join(files, file)]);
  const client = (await startRedis(['--tls-port', `${port}`, ...tlsArgs, '--hz', '100'])).connect();
  await client.set('key', 'value');

  const credentials = () => ({ logins: [], tls: clientTls(secret) });
  for (let attempt = 0; attempt < 10; attempt++) {
    const { rdb, close } = await pullRdb({ host: '127.0.0.1', port, credentials }, '');
    await sleep(100);
    expect((await buffer(rdb)).toString('latin1')).toMatch(/^REDIS.*key.value/s);
    close();
  }
});

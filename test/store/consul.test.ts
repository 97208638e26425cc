import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { makeCertificate } from '../../src/tools/lab/servers/certificate.ts';
import { consulPolicy } from '../../src/tools/lab/servers/consul.ts';
import { consulUrl } from '../../src/adapters/consul/access.ts';
import { serverContract, storeContract } from './contract.ts';
import { failureOf, GROUP, listen, NO_RECORD, open, recordAt, scratchDir, useServer, watch } from './support.ts';

describe('over HTTP', () => {
  const lab = useServer('consul');
  storeContract(lab);
  serverContract(lab);

  test('a bare "consul" takes its address from CONSUL_HTTP_ADDR', async () => {
    expect(await (await open({ ...lab.server.env(), AUTOPILOT_STORE: 'consul' })).read()).toEqual(NO_RECORD);
  });

  test('without a token, creating is refused and not lost', async () => {
    const store = await open({ ...lab.server.env(), CONSUL_HTTP_TOKEN: '' });
    expect(await failureOf(store.compareAndSet(recordAt(1), null))).toMatch(/permission denied.*CONSUL_HTTP_TOKEN/);
  });

  test('a renewed token file is picked up, and no message shows a token', async () => {
    const file = join(scratchDir(), 'token');
    writeFileSync(file, 'expired-secret\n');
    const store = await open({ ...lab.server.env(), CONSUL_HTTP_TOKEN_FILE: file });
    expect(await failureOf(store.read())).toMatch(/^(?!.*secret).*does not know the token/);
    writeFileSync(file, 'two-secret\nlines');
    expect(await failureOf(store.read())).toMatch(/^(?!.*secret).*Put only the token there/);
    writeFileSync(file, `\uFEFF${lab.server.env().CONSUL_HTTP_TOKEN}\r\n`);
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('HTTPS to a plain port says which variables to check', async () => {
    const store = await open({ ...lab.server.env(), CONSUL_HTTP_SSL: 'true' });
    expect(await failureOf(store.read())).toMatch(/Cannot set up TLS.*CONSUL_HTTP_SSL/);
  });
});

describe('over TLS with client certificates', () => {
  const lab = useServer('consul', { tls: true });
  const read = async (changes) => (await open({ ...lab.server.env(), ...changes })).read();

  test('writes and watches, by host name too', async () => {
    const store = await open(lab.server.env({ host: 'localhost', port: lab.server.port }));
    await watch(store).reaches(await store.compareAndSet(recordAt(1), null));
  });

  test("checks the server's certificate and name, unless told not to", async () => {
    expect(await failureOf(read({ CONSUL_CACERT: '' }))).toMatch(/self.signed certificate.*CONSUL_CACERT/);
    expect(await failureOf(read({ CONSUL_TLS_SERVER_NAME: 'other.invalid' }))).toMatch(/other.invalid/);
    expect(await read({ CONSUL_TLS_SERVER_NAME: 'localhost' })).toEqual(NO_RECORD);
    expect(await read({ CONSUL_CACERT: '', CONSUL_HTTP_SSL_VERIFY: 'False' })).toEqual(NO_RECORD);
  });

  test('plain HTTP says to turn TLS on', async () => {
    expect(await failureOf(read({ CONSUL_HTTP_SSL: '' }))).toContain('CONSUL_HTTP_SSL');
  });

  test('a renewed client certificate is picked up', async () => {
    const env = lab.server.env();
    const { certFile, keyFile } = await makeCertificate(scratchDir(), '127.0.0.1');
    const store = await open({ ...env, CONSUL_CLIENT_CERT: certFile, CONSUL_CLIENT_KEY: keyFile });
    expect(await failureOf(store.read())).toContain(`Consul at 127.0.0.1:${lab.server.port}`);
    copyFileSync(env.CONSUL_CLIENT_CERT, certFile);
    copyFileSync(env.CONSUL_CLIENT_KEY, keyFile);
    expect(await store.read()).toEqual(NO_RECORD);
  });
});

test.each([
  ['consul', {}, 'http://127.0.0.1:8500'],
  ['consul://', { CONSUL_HTTP_ADDR: ' a:1\r\n' }, 'http://a:1'],
  ['consul', { CONSUL_HTTP_ADDR: 'HTTPS://a/' }, 'https://a'],
  ['Consul://b', { CONSUL_HTTP_ADDR: 'https://a:1' }, 'http://b:8500'],
  ['consul://[::1]:80/', { CONSUL_HTTP_SSL: '1' }, 'https://[::1]:80'],
])('%s with %j is %s', (store, env, origin) => {
  expect(consulUrl(store, env).origin).toBe(origin);
});

test.each(['[null]', '{"cut'])('the body %s from some other service, on IPv6, is an error', async (body) => {
  const answer = (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end(body);
  const { port } = await listen(createServer(answer), '::1');
  const store = await open({ AUTOPILOT_STORE: `consul://[::1]:${port}` });
  expect(await failureOf(store.read())).toContain(`answered 200 (${body})`);
});

test('the manual gives the policy that these tests run under', () => {
  expect(readFileSync(new URL('../../docs/discovery.md', import.meta.url), 'utf8')).toContain(consulPolicy(GROUP));
});

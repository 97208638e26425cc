import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { roleRules } from '../../src/tools/lab/servers/kubernetes.ts';
import { findAccess } from '../../src/adapters/kubernetes/access.ts';
import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { KubernetesStore } from '../../src/adapters/store/kubernetes/store.ts';
import { serverContract, storeContract } from './contract.ts';
import { failureOf, GROUP, NO_RECORD, open, recordAt, scratchDir, useServer, watch } from './support.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/redis/leases';
const LEASE = `${LEASES}/${GROUP}`;

const lab = useServer('kubernetes');
storeContract(lab);
serverContract(lab);

async function asAdmin(method, path, body) {
  const client = await KubernetesClient.open(lab.server.adminEnv());
  const reply = await client.call({ method, path, body }).finally(() => client.close());
  expect(reply.status).toBeLessThan(300);
  return reply.body;
}

describe('the Lease', () => {
  test("is held by the serving primary, and keeps others' labels and annotations", async () => {
    const store = await open(lab.server.env());
    await store.compareAndSet(recordAt(1), null);
    const metadata = { labels: { team: 'shop' }, annotations: { note: 'keep' } };
    expect((await asAdmin('PATCH', LEASE, { metadata })).spec.holderIdentity).toBe('a');

    const election = { cause: 'crash', reason: 'gone', exclusive: true, final: false, target: null };
    await store.compareAndSet(recordAt(2, { state: 'electing', election }), (await store.read()).version);
    const lease = await asAdmin('GET', LEASE);
    expect(lease.metadata).toMatchObject(metadata);
    expect(lease.spec).not.toHaveProperty('holderIdentity');
  });

  test('is refused and left alone if something else made it', async () => {
    const foreign = await asAdmin('POST', LEASES, { metadata: { name: GROUP }, spec: { holderIdentity: 'them' } });
    const store = await open(lab.server.env());
    expect(await failureOf(store.read())).toMatch(/Something else made the Lease redis\/orders.*AUTOPILOT_GROUP/);
    expect(await store.compareAndSet(recordAt(1), null)).toBeNull();
    await watch(store).fails(/Something else made/);
    expect(await asAdmin('GET', LEASE)).toEqual(foreign);
  });

  test('in a missing namespace is an error, and not "no record"', async () => {
    const store = await open(lab.server.adminEnv(), { namespace: 'nowhere' });
    const message = /namespaces "nowhere" not found.*Create that namespace/;
    expect(await failureOf(store.read())).toMatch(message);
    expect(await failureOf(store.compareAndSet(recordAt(1), null))).toMatch(message);
    await watch(store).fails(message);
  });
});

describe('credentials', () => {
  function parts() {
    const config = JSON.parse(readFileSync(lab.server.env().KUBECONFIG, 'utf8'));
    const dir = scratchDir();
    const save = (name, content) => {
      writeFileSync(join(dir, name), typeof content === 'string' ? content : stringify(content));
      return join(dir, name);
    };
    const withUser = (user) => save('config', { ...config, users: [{ name: 'lab', user }] });
    return { config, dir, save, withUser, token: config.users[0].user.token };
  }
  const openWith = (KUBECONFIG) => open({ AUTOPILOT_STORE: 'kubernetes', KUBECONFIG });

  test('in a pod come from its service account, and follow a renewed token', async () => {
    const { config, dir, save, token } = parts();
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(lab.server.port) };
    expect(await failureOf(findAccess(env, dir))).toContain('automountServiceAccountToken');

    copyFileSync(config.clusters[0].cluster['certificate-authority'], join(dir, 'ca.crt'));
    save('namespace', 'redis\n');
    save('token', 'expired');
    const store = new KubernetesStore(new KubernetesClient(await findAccess(env, dir)), GROUP);
    onTestFinished(() => store.close());
    expect(await failureOf(store.read())).toMatch(/answered 401.*service account/);
    save('token', `${token}\n`);
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('follow a rewritten kubeconfig and its tokenFile', async () => {
    const { save, withUser, token } = parts();
    const store = await openWith(withUser({ token: 'expired' }));
    expect(await failureOf(store.read())).toContain('answered 401');
    save('token', 'expired');
    withUser({ tokenFile: 'token' });
    expect(await failureOf(store.read())).toContain('answered 401');
    save('token', `${token}\r\n`);
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('may be an embedded client certificate', async () => {
    const embed = (name) => readFileSync(join(lab.dir, 'kubernetes', name), 'base64');
    const user = { 'client-certificate-data': embed('cert.pem'), 'client-key-data': embed('key.pem') };
    const store = await openWith(parts().withUser(user));
    // The server knows who this is, though that user has no Role.
    expect(await failureOf(store.read())).toContain('User "redis-autopilot-lab" cannot get');
  });

  test('may come from a plugin', async () => {
    const { save, withUser, token } = parts();
    const output = save('credential', JSON.stringify({ kind: 'ExecCredential', status: { token } }));
    const store = await openWith(withUser({ exec: { command: 'cat', args: [output] } }));
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('merge from several files, the first definition winning', async () => {
    const { config, dir, save } = parts();
    const first = save('first', `\uFEFF${stringify({ users: config.users }).replaceAll('\n', '\r\n')}`);
    const second = save('second', { ...config, users: [{ name: 'lab', user: { token: 'wrong' } }] });
    const store = await openWith([join(dir, 'missing'), save('empty', ''), first, second].join(delimiter));
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('stay with the first context when the current one changes', async () => {
    const { config, save } = parts();
    const store = await openWith(save('config', config));
    save('config', { ...config, 'current-context': 'another' });
    expect(await store.read()).toEqual(NO_RECORD);
  });

  test('are not sent to a server whose certificate is not trusted', async () => {
    const { config, save } = parts();
    delete config.clusters[0].cluster['certificate-authority'];
    expect(await failureOf((await openWith(save('config', config))).read())).toContain('Cannot set up TLS');
  });

  test.each([
    ['users:\n- token: "secret\n  x: [', /^(?!.*secret).*is not YAML \(line \d\)/],
    ['just words', /not laid out like one/],
    ['clusters: [{ name: a }]', /cluster is missing/],
    ['', /no current context/],
  ])('are refused from the kubeconfig %j', async (text, message) => {
    expect(await failureOf(openWith(parts().save('config', text)))).toMatch(message);
  });

  test('do not make up for names that Kubernetes cannot take', async () => {
    expect(await failureOf(open(lab.server.env(), { group: 'My_Group' }))).toContain('AUTOPILOT_GROUP');
    expect(await failureOf(open(lab.server.env(), { namespace: 'a/b' }))).toContain('AUTOPILOT_NAMESPACE');
  });
});

test('the manual gives the rules that these tests run under', () => {
  const rulesIn = (page) => {
    const manual = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8');
    return parseAllDocuments(/```yaml\n(apiVersion: rbac.*?)```/s.exec(manual)[1])[0].toJS().rules;
  };
  expect(rulesIn('discovery.md')).toEqual(roleRules(GROUP));
  expect(rulesIn('stores.md')).toEqual(roleRules(GROUP).filter(({ resources }) => resources.includes('leases')));
});

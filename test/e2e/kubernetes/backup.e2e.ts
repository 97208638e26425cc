// The chart with mutual TLS and continuous backup, through the loss of every pod and every volume.
import { expect, test } from 'vitest';
import { makeCertificate } from '../../../src/tools/lab/servers/certificate.ts';
import { scratchDir } from '../../support/scratch.ts';
import { chaosOn } from '../support/chaos.ts';
import { SCRAPE, useNamespace } from '../support/cluster.ts';
import { IMAGES, until } from '../support/shell.ts';

const space = useNamespace('vault');
const MEMBERS = { 'redis-autopilot/group': 'vault' };
const CERTS = '/etc/redis-autopilot/tls';
const TLS = `--tls --cacert ${CERTS}/ca.crt --cert ${CERTS}/tls.crt --key ${CERTS}/tls.key`;

const inPod = (...command) => space.kubectl('exec', 'vault-0', '--', ...command);
const cli = (command, tls = TLS) =>
  inPod(
    'sh',
    '-c',
    `REDISCLI_AUTH=$(cat $AUTOPILOT_REDIS_PASSWORD_FILE) redis-cli -e -h vault-primary ${tls} ${command}`,
  );
const scale = (size) => space.kubectl('scale', 'statefulset/vault', `--replicas=${size}`);

test('the group takes writes over mutual TLS only', async () => {
  const { certFile, keyFile } = await makeCertificate(scratchDir(), '127.0.0.1');
  const files = [`tls.crt=${certFile}`, `tls.key=${keyFile}`, `ca.crt=${certFile}`];
  await space.kubectl('create', 'secret', 'generic', 'certificate', ...files.map((file) => `--from-file=${file}`));
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await space.apply(
    JSON.stringify({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'backups' }, spec }),
  );
  // On one node, any cluster's volumes can be shared.
  const together = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: MEMBERS } };
  await space.deploy({
    replicas: 2,
    tls: { existingSecret: 'certificate', authClients: true },
    metrics: { enabled: true, image: IMAGES.exporter, resources: { requests: null } },
    backup: { existingClaim: 'backups', continuous: true },
    affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [together] } },
  });
  await space.settled(2);
  expect(await inPod('node', '-e', SCRAPE, 'localhost')).toMatch(/^redis_up 1$/m);

  expect(await space.helm('test', 'vault', '--logs')).toContain('takes writes');
  await expect(cli('PING', '')).rejects.toThrow();
  await expect(cli('PING', '--tls --insecure')).rejects.toThrow();
});

test("the chaos monkey finds the group's certificate and password by itself", async () => {
  const { child, output } = chaosOn(space)(['--rounds', '1']);
  expect(await child.exited, output.stderr).toBe(0);
  await until('the report', () => output.stdout.includes('Every promise was kept through 1 round'), 10_000);
});

test('the data comes back after every pod and every volume is deleted', async () => {
  await until('a backup', () => inPod('redis-autopilot', 'backup', 'verify'));
  expect(await cli('SET kept yes')).toBe('OK');

  await scale(0);
  await until('the pods to go', async () => (await space.members()).length === 0);
  await space.kubectl('delete', 'pvc', 'data-vault-0', 'data-vault-1');
  await scale(2);
  await space.settled(2);

  expect(await until('the primary', () => cli('MGET kept').then((value) => ({ value })))).toEqual({ value: 'yes' });
});

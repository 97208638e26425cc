import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from '../ports.ts';
import { findProgram } from '../programs.ts';
import { adminOf } from './admin.ts';
import { makeCertificate } from './certificate.ts';
import { Daemon } from './daemon.ts';
import type { ServerOptions, ServedStore } from './server.ts';
import { formatAddress } from '../../../base/address.ts';
import type { Endpoint } from '../../../core/model/redis.ts';

/** Consul answers DNS queries with the rights of this token. */
const ANONYMOUS = '00000000-0000-0000-0000-000000000002';
const DNS_POLICY = 'node_prefix "" { policy = "read" }\nservice_prefix "" { policy = "read" }';

/** All that an agent needs. */
export function consulPolicy(group?: string): string {
  const rules =
    group === undefined
      ? ['key_prefix "redis-autopilot/"', 'node_prefix "redis-autopilot-"', 'service_prefix ""']
      : [
          `key_prefix "redis-autopilot/${group}/"`,
          `node "redis-autopilot-${group}"`,
          `service "${group}"`,
          `service "${group}-replica"`,
        ];
  return rules.map((rule) => `${rule} {\n  policy = "write"\n}\n`).join('');
}

/** One Consul server with ACLs that deny by default. */
export async function startConsul({ dir, host = '127.0.0.1', group, tls }: ServerOptions): Promise<ServedStore> {
  const program = await findProgram('consul');
  const port = await freePort();
  const dnsPort = await freePort();
  const [adminToken, token] = [randomUUID(), randomUUID()];
  const certificate = tls ? await makeCertificate(dir, host) : null;

  const config = {
    server: true,
    bootstrap: true,
    node_name: 'lab',
    data_dir: join(dir, 'data'),
    bind_addr: '127.0.0.1',
    client_addr: host,
    disable_update_check: true,
    // They would be written to Consul's log now and then, among the writes that a test counts.
    disable_coordinates: true,
    performance: { raft_multiplier: 1 },
    // Every agent comes from this one address, with up to five connections.
    limits: { http_max_conns_per_client: 1000 },
    acl: { enabled: true, default_policy: 'deny', tokens: { master: adminToken, agent: adminToken } },
    ports: {
      http: tls ? -1 : port,
      https: tls ? port : -1,
      server: await freePort(),
      serf_lan: await freePort(),
      serf_wan: -1,
      dns: dnsPort,
      ...((await opensGrpcTlsPort(program)) && { grpc_tls: -1 }),
    },
    ...(certificate && {
      ca_file: certificate.certFile,
      cert_file: certificate.certFile,
      key_file: certificate.keyFile,
      verify_incoming_https: true,
    }),
  };
  const configFile = join(dir, 'consul.json');
  await writeFile(configFile, JSON.stringify(config), { mode: 0o600 });

  const admin = adminOf(`${tls ? 'https' : 'http'}://${formatAddress(host, port)}/v1`, adminToken, certificate?.pem);
  const consul = new Daemon(program, ['agent', '-config-file', configFile], dir);
  await consul.start(() => admin('GET', '/acl/policies?consistent'));
  try {
    await admin('PUT', '/acl/policy', { body: { Name: 'redis-autopilot', Rules: consulPolicy(group) } });
    await admin('PUT', '/acl/token', { body: { SecretID: token, Policies: [{ Name: 'redis-autopilot' }] } });
    await admin('PUT', '/acl/policy', { body: { Name: 'dns', Rules: DNS_POLICY } });
    await admin('PUT', `/acl/token/${ANONYMOUS}`, { body: { AccessorID: ANONYMOUS, Policies: [{ Name: 'dns' }] } });
  } catch (error) {
    await consul.stop();
    throw error;
  }

  const envOf = (secret: string, endpoint: Endpoint = { host, port }): Record<string, string> => ({
    AUTOPILOT_STORE: `consul://${formatAddress(endpoint.host, endpoint.port)}`,
    CONSUL_HTTP_ADDR: formatAddress(endpoint.host, endpoint.port),
    CONSUL_HTTP_TOKEN: secret,
    // Set even when empty, so that they override whatever the user has for a Consul of their own.
    CONSUL_HTTP_TOKEN_FILE: '',
    CONSUL_HTTP_SSL: String(certificate !== null),
    ...(certificate && {
      CONSUL_CACERT: certificate.certFile,
      CONSUL_CLIENT_CERT: certificate.certFile,
      CONSUL_CLIENT_KEY: certificate.keyFile,
    }),
  });

  return {
    kind: 'consul',
    host,
    port,
    env: (via) => envOf(token, via),
    adminEnv: () => ({ ...envOf(adminToken), CONSUL_DNS_ADDR: formatAddress(host, dnsPort) }),
    admin,
    daemons: [consul],
    stop: () => consul.stop(),
  };
}

/** From 1.14 on, a server takes a fixed port unless told not to, by a key that earlier releases refuse. */
async function opensGrpcTlsPort(program: string): Promise<boolean> {
  const { stdout } = await promisify(execFile)(program, ['version']);
  const [, major, minor] = /v(\d+)\.(\d+)/.exec(stdout) ?? [];
  return Number(major) > 1 || Number(minor) >= 14;
}

/** The parts of a member's pod that no field changes. The chart has them too, in its generated files/shared.json. */

const RESTART_DIR = '/run/redis-autopilot';
const RESTART_FILE = `${RESTART_DIR}/restart-redis`;
const START_SCRIPT = '/data/autopilot/start-redis.sh';

const EXPORTER_DIR = '/run/redis-exporter';
export const EXPORTER_USER = 'redis-exporter';

function inMemory(name: string): object {
  return { name, emptyDir: { medium: 'Memory', sizeLimit: '1Mi' } };
}

/** Redis's container in sidecar mode, and the volume through which the agent has it restarted. */
export const SIDECAR = {
  redis: {
    // `prestart` writes the script, which loads the image's modules once. An older agent writes none.
    args: [
      'sh',
      '-c',
      `if [ -f ${START_SCRIPT} ]; then exec sh ${START_SCRIPT} "$@"; fi; exec \`command -v docker-entrypoint.sh\` "$@"`,
      ...['sh', 'redis-server', '/data/autopilot/redis.conf', '--replicaof', '127.0.0.1', '0'],
    ],
    // This fails only when the agent asks for it. The kubelet makes the termination log anew for each start, so a
    // request for an earlier run never counts.
    livenessProbe: {
      exec: { command: ['sh', '-c', `[ ! ${RESTART_FILE} -nt /dev/termination-log ]`] },
      periodSeconds: 5,
      timeoutSeconds: 60,
      failureThreshold: 2,
      terminationGracePeriodSeconds: 1,
    },
    lifecycle: { preStop: { exec: { command: ['sh', '/data/autopilot/await-handover.sh'] } } },
  },
  volume: inMemory('redis-restart'),
  mount: { name: 'redis-restart', mountPath: RESTART_DIR },
  variable: { name: 'AUTOPILOT_RESTART_FILE', value: RESTART_FILE },
  memoryLimit: {
    name: 'AUTOPILOT_MEMORY_LIMIT',
    valueFrom: { resourceFieldRef: { containerName: 'redis', resource: 'limits.memory', divisor: '1' } },
  },
};

/** The exporter looks its password up by address. Newer releases put the user into that address. */
const exporterPasswords = ['redis', 'rediss']
  .flatMap((scheme) => ['', `${EXPORTER_USER}@`].map((user) => `\\"${scheme}://${user}127.0.0.1:6379\\": \\"$p\\"`))
  .join(', ');

/**
 * redis_exporter cannot follow a changed password, and has no need to write. So it logs in as a user of its own, with a
 * password that each pod makes for itself.
 */
export const EXPORTER = {
  makePassword: [
    'sh',
    '-ec',
    [
      `cd ${EXPORTER_DIR}`,
      '[ -s password ] || od -An -N20 -tx1 /dev/urandom | tr -d " \\n" >password',
      'p=`cat password`',
      `echo "{${exporterPasswords}}" >passwords.json`,
    ].join('\n'),
  ],
  volume: inMemory('redis-exporter'),
  mount: { name: 'redis-exporter', mountPath: EXPORTER_DIR },
  user: {
    name: 'AUTOPILOT_USERS',
    value: JSON.stringify({
      [EXPORTER_USER]: {
        // The second line is for REDIS_EXPORTER_CHECK_KEYS and its like.
        rules: [
          '+ping +info +select +client|setname +client|list +config|get +slowlog +latency +memory',
          '~* +scan +type +get +strlen +llen +scard +zcard +hlen +xlen +xinfo +pfcount',
        ].join(' '),
        passwordFile: `${EXPORTER_DIR}/password`,
      },
    }),
  },
  login: [
    { name: 'REDIS_USER', value: EXPORTER_USER },
    { name: 'REDIS_PASSWORD_FILE', value: `${EXPORTER_DIR}/passwords.json` },
  ],
  plain: [{ name: 'REDIS_ADDR', value: 'redis://127.0.0.1:6379' }],
  // The certificate need not name the loopback address.
  tls: [
    { name: 'REDIS_ADDR', value: 'rediss://127.0.0.1:6379' },
    { name: 'REDIS_EXPORTER_SKIP_TLS_VERIFICATION', value: 'true' },
    { name: 'REDIS_EXPORTER_TLS_CLIENT_CERT_FILE', value: '/etc/redis-autopilot/tls/tls.crt' },
    { name: 'REDIS_EXPORTER_TLS_CLIENT_KEY_FILE', value: '/etc/redis-autopilot/tls/tls.key' },
  ],
};

/** The token is mounted by hand, to keep it out of every container but the agent's. */
export const API_ACCESS = {
  volume: {
    name: 'api-access',
    projected: {
      sources: [
        { serviceAccountToken: { path: 'token' } },
        { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
        { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
      ],
    },
  },
  mount: { name: 'api-access', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
};

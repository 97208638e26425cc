/** The operator's process. It keeps no state of its own, so it may end at any moment. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import pRetry from 'p-retry';
import { ApiServerConfig } from '../adapters/kubernetes/client-node/config.ts';
import { describeError, UserError } from '../base/errors.ts';
import { createLogger, flushLog, type Logger } from '../base/log.ts';
import { LogRateLimiter } from '../base/log-rate-limiter.ts';
import { OperatorApi } from './cluster/api.ts';
import { ClusterCache } from './cluster/cache.ts';
import type { OnObjectChange } from './cluster/informer.ts';
import { MANAGER } from './cluster/objects.ts';
import { asksTheSame, GroupController } from './controller.ts';
import type { OperatorFlags } from './options.ts';
import { GroupQueue } from './queue.ts';

/** Changes come in bursts, and one pass serves all that come within this time. */
const DEBOUNCE_MS = 25;
/** Two copies of the operator that disagree about a status overwrite each other no more often than this. */
const STATUS_DEBOUNCE_MS = 1000;

export async function runOperator({
  namespace: given,
  allNamespaces,
  image,
  healthPort,
}: OperatorFlags): Promise<void> {
  const log = createLogger({ level: 'info', format: 'auto' });
  const config = await ApiServerConfig.load(process.env, MANAGER);
  const namespace = allNamespaces ? undefined : (given ?? config.namespace ?? 'default');
  const api = new OperatorApi(config);
  const repeats = new LogRateLimiter();

  const onChange: OnObjectChange = (key, before, after) => {
    const isStatus = after?.kind === 'RedisGroup' && before && asksTheSame(before, after);
    queue.wake(key, isStatus ? STATUS_DEBOUNCE_MS : DEBOUNCE_MS);
  };
  const cache = new ClusterCache(api, namespace, onChange, log);
  const queue = new GroupQueue(
    (key) => controller.reconcile(key),
    (group, error) => repeats.admit(group + describeError(error)) && log.warn({ group }, describeError(error)),
  );

  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => void flushLog().then(() => process.exit(0)));
  let isReady = false;
  if (healthPort !== undefined) await serveHealth(healthPort, () => isReady);
  // While the API server is away there is no open watch, and the timers of a retry keep no process alive.
  setInterval(() => {}, 3_600_000);
  await cache.start();
  const isOpenShift = await findOpenShift(api, log);
  const controller = new GroupController({ api, cache, log, defaults: { image, isOpenShift } });
  isReady = true;
  log.info(
    `Looking after the RedisGroups of ${namespace ? `the namespace ${namespace}` : 'all namespaces'} at ${config.url.host}.`,
  );
  queue.start();
}

/** There is no answer by default, since a wrong one would restart every member under another user id. */
async function findOpenShift(api: OperatorApi, log: Logger): Promise<boolean> {
  return pRetry(() => api.hasApiGroup('security.openshift.io'), {
    retries: Infinity,
    maxTimeout: 10_000,
    onFailedAttempt: ({ error }) => log.warn(describeError(error)),
  });
}

async function serveHealth(port: number, isReady: () => boolean): Promise<void> {
  const server = createServer(({ url }, response) => {
    response.writeHead(url === '/livez' ? 200 : url !== '/readyz' ? 404 : isReady() ? 200 : 503).end();
  });
  await once(server.listen(port), 'listening').catch((error: unknown) => {
    throw new UserError(`Cannot listen on port ${port}: ${describeError(error)}.`, 'Give another --health-port.');
  });
}

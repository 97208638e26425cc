/** The life of the operator's process. It holds nothing that matters, so it may end at any moment. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { describeError, UserError } from '../base/errors.ts';
import { createLogger, flushLog } from '../base/log.ts';
import { Repeats } from '../base/repeats.ts';
import { findAccess } from '../adapters/kubernetes/access.ts';
import { Api } from './cluster/api.ts';
import { Mirror, type OnChange } from './cluster/mirror.ts';
import { WATCHED_KINDS } from './cluster/objects.ts';
import type { OperatorFlags } from './options.ts';
import { Queue } from './queue.ts';
import { Reconciler } from './reconcile.ts';

/** Changes come in bursts. */
const GATHER_MS = 25;
/** Copies that disagree about a status take turns no faster than this. */
const STATUS_GATHER_MS = 1000;

export async function runOperator({
  namespace: given,
  allNamespaces,
  image,
  healthPort,
}: OperatorFlags): Promise<void> {
  const log = createLogger({ level: 'info', format: 'auto' });
  const access = await findAccess(process.env);
  const namespace = allNamespaces ? undefined : (given ?? access.namespace ?? 'default');
  const api = new Api(access);
  const repeats = new Repeats();

  const onChange: OnChange = (key, before, after) => {
    const isStatus = after?.kind === 'RedisGroup' && before?.metadata.generation === after.metadata.generation;
    queue.add(key, isStatus ? STATUS_GATHER_MS : GATHER_MS);
  };
  const mirrors = WATCHED_KINDS.map((kind) => new Mirror(api, kind, namespace, onChange, log));
  const reconciler = new Reconciler({
    api,
    log,
    defaultImage: image,
    mirrored: (key) => mirrors.flatMap((each) => each.of(key)),
  });
  const queue = new Queue(
    (key) => reconciler.pass(key),
    (group, error) => repeats.isNews(group + describeError(error)) && log.warn({ group }, describeError(error)),
  );

  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => void flushLog().then(() => process.exit(0)));
  let isReady = false;
  if (healthPort !== undefined) await serveHealth(healthPort, () => isReady);
  await Promise.all(mirrors.map((mirror) => mirror.start()));
  isReady = true;
  log.info(
    `Looking after the RedisGroups of ${namespace ? `the namespace ${namespace}` : 'all namespaces'} at ${access.url.host}.`,
  );
  queue.start();
}

async function serveHealth(port: number, isReady: () => boolean): Promise<void> {
  const server = createServer(({ url }, response) => {
    response.writeHead(url === '/livez' ? 200 : url !== '/readyz' ? 404 : isReady() ? 200 : 503).end();
  });
  await once(server.listen(port), 'listening').catch((error: unknown) => {
    throw new UserError(`Cannot listen on port ${port}: ${describeError(error)}.`, 'Give another --health-port.');
  });
}

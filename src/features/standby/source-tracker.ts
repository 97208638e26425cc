import { setTimeout as sleep } from 'node:timers/promises';
import type { FeatureContext } from '../feature.ts';
import { formatAddress } from '../../base/address.ts';
import { describeError } from '../../base/errors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { sameEndpoint, type Endpoint } from '../../core/model/redis.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { dnsCache } from '../../base/dns-cache.ts';
import { compareWithSource } from './compare.ts';
import { SourceLocator } from './locator.ts';
import type { RemoteServer } from './remote-server.ts';
import type { SourceConnector } from './source.ts';

const POLL_MS = 500;

function isPrimary({ name, record }: MemberStatus): boolean {
  return record?.state === 'serving' && record.primary.name === name;
}

/** Polls for the source's address until `signal` aborts. On the primary, it also compares the source with our Redis. */
export async function trackSource(
  source: SourceConnector,
  context: FeatureContext,
  signal: AbortSignal,
): Promise<void> {
  const { log, observeSource, askRedis } = context;
  const locator = new SourceLocator(source);
  const repeats = new LogRateLimiter();
  const resolver = dnsCache;
  let known: Endpoint | null = null;
  let primary: RemoteServer | undefined;
  let isComparing = false;

  // Redis is given an address and never a name. It resolves names on its one thread, and would stall whenever the
  // source's DNS is lost along with the source.
  const find = async (): Promise<Endpoint> => {
    const { host, port } = (await locator.locate()).endpoint;
    const addresses = await resolver.resolve(host);
    const address = addresses.find((each) => each === known?.host) ?? addresses[0];
    if (address === undefined) throw new Error(`${host} does not resolve`);
    return { host: address, port };
  };

  // The loop below does not await this, so that a silent source cannot delay finding the source's next primary.
  const compareWith = async (remote: RemoteServer): Promise<void> => {
    isComparing = true;
    const comparison = await compareWithSource(remote, askRedis).catch(() => null);
    isComparing = false;
    if (comparison && !signal.aborted) observeSource({ kind: 'sourceChecked', ...comparison });
    else remote.close();
  };

  signal.addEventListener('abort', () => {
    locator.close();
    primary?.close();
  });
  while (!signal.aborted) {
    const found = await find().catch((error: unknown) => {
      if (!signal.aborted && repeats.admit('lost')) log.warn(`Cannot find the source: ${describeError(error)}.`);
    });
    if (found && !signal.aborted && !sameEndpoint(known, found)) {
      known = found;
      log.info(`The source is at ${formatAddress(known.host, known.port)}.`);
      observeSource({ kind: 'source', endpoint: known });
      primary?.close();
      primary = source.redis(known);
    }
    if (primary && !isComparing && isPrimary(context.status())) void compareWith(primary);
    await sleep(POLL_MS, undefined, { ref: false });
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { Feature, FeatureContext } from '../feature.ts';
import { formatAddress } from '../../base/address.ts';
import { describeError } from '../../base/errors.ts';
import { Repeats } from '../../base/repeats.ts';
import { sameEndpoint, type Endpoint } from '../../core/model/redis.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { DnsCache } from '../../base/dns-cache.ts';
import { compare } from './likeness.ts';
import { Locator } from './locator.ts';
import { sourceOf, type Remote, type Source } from './source.ts';

const POLL_MS = 500;

/** Tells the core where the source is, for as long as the group is a standby. Any member may be the next to need it. */
export function startStandby(context: FeatureContext): Feature {
  const source = sourceOf(context.settings);
  let tracking: AbortController | null = null;
  let told = false;
  const stop = (): void => {
    tracking?.abort();
    tracking = null;
  };
  if (!source) return { stop };

  context.onStatus(({ record }) => {
    if (record?.standby) {
      if (!tracking) void track(source, context, (tracking = new AbortController()).signal);
    } else if (record && !told) {
      told = true;
      context.log.info('The group is not a standby, so standbyOf has no effect and can be removed.');
    }
    if (record && !record.standby) stop();
  });
  return { stop };
}

function leads({ name, record }: MemberStatus): boolean {
  return record?.state === 'serving' && record.primary.name === name;
}

async function track(source: Source, context: FeatureContext, signal: AbortSignal): Promise<void> {
  const { log, observeSource, askRedis } = context;
  const locator = new Locator(source);
  const repeats = new Repeats();
  const resolver = new DnsCache();
  let known: Endpoint | null = null;
  let primary: Remote | undefined;
  let isComparing = false;

  // Redis would look a name up on its one thread, and stand still whenever the source's DNS is lost along with it.
  const find = async (): Promise<Endpoint> => {
    const { host, port } = (await locator.locate()).endpoint;
    const addresses = await resolver.resolve(host);
    const address = addresses.find((each) => each === known?.host) ?? addresses[0];
    if (address === undefined) throw new Error(`${host} does not resolve`);
    return { host: address, port };
  };

  // A source that is silent must not hold up the search for its successor.
  const compareWith = async (remote: Remote): Promise<void> => {
    isComparing = true;
    const likeness = await compare(remote, askRedis).catch(() => null);
    isComparing = false;
    if (likeness && !signal.aborted) observeSource({ kind: 'sourceChecked', ...likeness });
    else remote.close();
  };

  signal.addEventListener('abort', () => {
    locator.close();
    primary?.close();
  });
  while (!signal.aborted) {
    const found = await find().catch((error: unknown) => {
      if (!signal.aborted && repeats.isNews('lost')) log.warn(`Cannot find the source: ${describeError(error)}.`);
    });
    if (found && !signal.aborted && !sameEndpoint(known, found)) {
      known = found;
      log.info(`The source is at ${formatAddress(known.host, known.port)}.`);
      observeSource({ kind: 'source', endpoint: known });
      primary?.close();
      primary = source.redis(known);
    }
    if (primary && !isComparing && leads(context.status())) void compareWith(primary);
    await sleep(POLL_MS, undefined, { ref: false });
  }
}

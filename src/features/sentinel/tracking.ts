/**
 * CLIENT TRACKING, CACHING, GETREDIR and TRACKINGINFO. A Sentinel has no keys, so the options are only checked and
 * kept. Some clients turn tracking on for every connection, and give up on a server that refuses.
 */
import { truncate } from './dispatch.ts';
import { error, map, NOT_AN_INTEGER, OK, set, SYNTAX_ERROR, type SentinelReply } from './reply.ts';
import { asInteger } from './request.ts';
import {
  command,
  type SentinelCommands,
  type PortConnections,
  type ClientSession,
  type ClientTracking,
} from './session.ts';

const MAX_PREFIXES = 64;
const MAX_PREFIX_BYTES = 128;
const TURN_OFF_FIRST = 'before disabling tracking for this client, and then re-enabling it with a different mode.';

interface Options {
  readonly switches: Set<string>;
  readonly prefixes: string[];
  redirect: number;
}

export function trackingCommands(connections: PortConnections): SentinelCommands {
  return {
    tracking: command(1, Infinity, (args, session) => track(args, session, connections)),
    caching: command(1, 1, caching),
    getredir: command(0, 0, (_args, { tracking }) => tracking?.redirect ?? -1),
    trackinginfo: command(0, 0, (_args, { tracking }) =>
      map({ flags: set(flagsOf(tracking)), redirect: tracking?.redirect ?? -1, prefixes: tracking?.prefixes ?? [] }),
    ),
  };
}

function track(
  [choice = '', ...words]: readonly string[],
  session: ClientSession,
  connections: PortConnections,
): SentinelReply {
  const options: Options = { switches: new Set(), prefixes: [], redirect: 0 };
  while (words.length > 0) {
    const option = (words.shift() ?? '').toLowerCase();
    if (['bcast', 'optin', 'optout', 'noloop'].includes(option)) options.switches.add(option);
    else if (option === 'prefix' && words.length > 0) options.prefixes.push(words.shift() ?? '');
    else if (option === 'redirect' && words.length > 0) {
      if (options.redirect !== 0) return error('ERR A client can only redirect to a single other client');
      const target = asInteger(words.shift() ?? '');
      if (target === null) return NOT_AN_INTEGER;
      if (!connections.sessions().some(({ id }) => id === target)) {
        return error('ERR The client ID you want redirect to does not exist');
      }
      options.redirect = target;
    } else return SYNTAX_ERROR;
  }
  if (/^on$/i.test(choice)) return turnOn(options, session);
  if (!/^off$/i.test(choice)) return SYNTAX_ERROR;
  session.tracking = null;
  return OK;
}

function turnOn(options: Options, session: ClientSession): SentinelReply {
  const held = session.tracking?.prefixes ?? [];
  const conflict = modeConflict(options, session.tracking) ?? prefixConflict(options.prefixes, held);
  if (conflict !== null) return error(`ERR ${conflict}`);

  const mode = (['bcast', 'optin', 'optout'] as const).find((name) => options.switches.has(name)) ?? null;
  const added = mode === 'bcast' && options.prefixes.length === 0 ? [''] : options.prefixes;
  const prefixes = [...new Set([...held, ...added])].sort();
  session.tracking = {
    mode,
    prefixes,
    noLoop: options.switches.has('noloop'),
    redirect: options.redirect,
    caching: false,
  };
  return OK;
}

function modeConflict({ switches, prefixes }: Options, before: ClientTracking | null): string | null {
  const [bcast, optIn, optOut] = [switches.has('bcast'), switches.has('optin'), switches.has('optout')];
  if (!bcast && prefixes.length > 0) return 'PREFIX option requires BCAST mode to be enabled';
  if (before && (before.mode === 'bcast') !== bcast) return `You can't switch BCAST mode on/off ${TURN_OFF_FIRST}`;
  if (bcast && (optIn || optOut)) return 'OPTIN and OPTOUT are not compatible with BCAST';
  if (optIn && optOut) return "You can't specify both OPTIN mode and OPTOUT mode";
  const switched = (optIn && before?.mode === 'optout') || (optOut && before?.mode === 'optin');
  return switched ? `You can't switch OPTIN/OPTOUT mode ${TURN_OFF_FIRST}` : null;
}

function prefixConflict(added: readonly string[], held: readonly string[]): string | null {
  if (added.length + held.length > MAX_PREFIXES || added.some(({ length }) => length > MAX_PREFIX_BYTES)) {
    return `a client may have ${MAX_PREFIXES} prefixes of up to ${MAX_PREFIX_BYTES} bytes each`;
  }
  for (const [at, prefix] of added.entries()) {
    const overlaps = (other: string): boolean => other.startsWith(prefix) || prefix.startsWith(other);
    const existing = held.find(overlaps);
    const other = existing ?? added.slice(at + 1).find(overlaps);
    if (other === undefined) continue;
    const which = existing === undefined ? 'another provided' : 'an existing';
    return `Prefix '${truncate(prefix)}' overlaps with ${which} prefix '${truncate(other)}'. Prefixes for a single client must not overlap.`;
  }
  return null;
}

function caching([word = '']: readonly string[], { tracking }: ClientSession): SentinelReply {
  if (!tracking) {
    return error(
      'ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled',
    );
  }
  const choice = word.toUpperCase();
  if (choice !== 'YES' && choice !== 'NO') return SYNTAX_ERROR;
  const needed = choice === 'YES' ? 'optin' : 'optout';
  if (tracking.mode !== needed) {
    return error(
      `ERR CLIENT CACHING ${choice} is only valid when tracking is enabled in ${needed.toUpperCase()} mode.`,
    );
  }
  tracking.caching = true;
  return OK;
}

function flagsOf(tracking: ClientTracking | null): string[] {
  if (!tracking) return ['off'];
  const { mode, caching, noLoop } = tracking;
  const cached = mode === 'optin' ? 'caching-yes' : 'caching-no';
  return ['on', ...(mode ? [mode] : []), ...(caching ? [cached] : []), ...(noLoop ? ['noloop'] : [])];
}

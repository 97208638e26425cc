/** CLIENT KILL. A subscriber that is killed may miss a switch, so killing others takes the port's password. */
import { secondsSince, typeFilter, unknownType, type ClientFilter } from './client-list.ts';
import { truncate } from './dispatch.ts';
import { error, OK, SYNTAX_ERROR, type SentinelReply } from './reply.ts';
import { asInteger } from './request.ts';
import type { PortConnections, ClientSession } from './session.ts';

export function killClients(
  args: readonly string[],
  caller: ClientSession,
  connections: PortConnections,
  hasPassword: boolean,
): SentinelReply {
  // The old form, CLIENT KILL ADDR:PORT, answers OK or an error instead of a count.
  const isOldForm = args.length === 1;
  const filter = filterOf(isOldForm ? ['addr', ...args, 'skipme', 'no'] : args, caller);
  if (typeof filter !== 'function') return filter;

  const chosen = connections.sessions().filter(filter);
  if (hasPassword && !caller.authenticated && chosen.some((session) => session !== caller)) {
    return error('NOAUTH CLIENT KILL of other clients needs the password of the Sentinel port.');
  }
  for (const session of chosen) session.close();
  if (!isOldForm) return chosen.length;
  return chosen.length > 0 ? OK : error('ERR No such client');
}

/**
 * Gives a filter for the clients that match every option, or an error reply. If an option is repeated, the last one
 * counts.
 */
function filterOf(args: readonly string[], caller: ClientSession): ClientFilter | SentinelReply {
  const conditions = new Map<string, ClientFilter>([['skipme', (session) => session !== caller]]);
  for (let at = 0; at < args.length; at += 2) {
    const [option = '', value] = args.slice(at);
    const condition = value === undefined ? SYNTAX_ERROR : conditionOf(option.toLowerCase(), value, caller);
    if (typeof condition !== 'function') return condition;
    conditions.set(option.toLowerCase(), condition);
  }
  const all = [...conditions.values()];
  return (session) => all.every((condition) => condition(session));
}

function conditionOf(option: string, value: string, caller: ClientSession): ClientFilter | SentinelReply {
  const number = asInteger(value);
  switch (option) {
    case 'id':
      return number !== null && number > 0
        ? ({ id }) => id === number
        : error('ERR client-id should be greater than 0');
    case 'addr':
      return ({ address }) => address === value;
    case 'laddr':
      return ({ localAddress }) => localAddress === value;
    case 'type':
      return typeFilter(value) ?? unknownType(value);
    case 'user':
      return value === 'default' ? () => true : error(`ERR No such user '${truncate(value)}'`);
    case 'skipme':
      if (/^no$/i.test(value)) return () => true;
      return /^yes$/i.test(value) ? (session) => session !== caller : SYNTAX_ERROR;
    case 'maxage': {
      if (number === null) return error('ERR maxage is not an integer or out of range');
      if (number <= 0) return error('ERR maxage should be greater than 0');
      const nowMs = performance.now();
      return ({ openedAtMs }) => secondsSince(openedAtMs, nowMs) >= number;
    }
    default:
      return SYNTAX_ERROR;
  }
}

/** CLIENT LIST and CLIENT INFO. */
import { truncate } from './dispatch.ts';
import { error, SYNTAX_ERROR, text, type SentinelReply } from './reply.ts';
import { asInteger } from './request.ts';
import type { PortConnections, ClientSession } from './session.ts';

/** Enough for about a thousand clients. The list is built in one go, which delays the agent's heartbeat. */
export const MAX_LIST_BYTES = 256 * 1024;

/** These fields are always 0. They are listed because some clients fail on a line that lacks them. */
const BUFFERS = 'qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 tot-mem=0';

export type ClientFilter = (session: ClientSession) => boolean;

export function listClients([option, ...values]: readonly string[], connections: PortConnections): SentinelReply {
  if (option === undefined) return list(connections.sessions());
  const [first] = values;
  if (/^type$/i.test(option) && first !== undefined && values.length === 1) {
    const filter = typeFilter(first);
    return filter ? list(connections.sessions().filter(filter)) : unknownType(first);
  }
  if (!/^id$/i.test(option) || first === undefined) return SYNTAX_ERROR;
  const ids = new Set(values.map(asInteger));
  return ids.has(null) ? error('ERR Invalid client ID') : list(connections.sessions().filter(({ id }) => ids.has(id)));
}

export function describeClient(session: ClientSession, nowMs: number): string {
  const { id, address, localAddress, name, subscriptions, library, tracking } = session;
  const [age, idle] = [secondsSince(session.openedAtMs, nowMs), secondsSince(session.activeAtMs, nowMs)];
  return (
    `id=${id} addr=${address} laddr=${localAddress} fd=-1 name=${name ?? ''} age=${age} idle=${idle} ` +
    `flags=${flagsOf(session)} db=0 sub=${subscriptions.count('')} psub=${subscriptions.count('p')} ssub=0 multi=-1 ` +
    `${BUFFERS} events=r cmd=${session.lastCommand ?? 'NULL'} user=default redir=${tracking?.redirect ?? -1} ` +
    `resp=${session.protocol} lib-name=${library.name} lib-ver=${library.version}\n`
  );
}

/** Null for a type that Redis does not have. */
export function typeFilter(type: string): ClientFilter | null {
  if (/^normal$/i.test(type)) return ({ subscriptions }) => subscriptions.size === 0;
  if (/^pubsub$/i.test(type)) return ({ subscriptions }) => subscriptions.size > 0;
  return /^(master|primary|replica|slave)$/i.test(type) ? () => false : null;
}

export function unknownType(type: string): SentinelReply {
  return error(`ERR Unknown client type '${truncate(type)}'`);
}

export function secondsSince(thenMs: number, nowMs: number): number {
  return Math.floor((nowMs - thenMs) / 1000);
}

function list(sessions: readonly ClientSession[]): SentinelReply {
  const nowMs = performance.now();
  let lines = '';
  for (const session of sessions) {
    const line = describeClient(session, nowMs);
    if (lines.length + line.length > MAX_LIST_BYTES) break;
    lines += line;
  }
  return text(lines);
}

function flagsOf({ subscriptions, tracking, noEvict }: ClientSession): string {
  const tracked = tracking ? (tracking.mode === 'bcast' ? 'tB' : 't') : '';
  return `${subscriptions.size > 0 ? 'P' : ''}${tracked}${noEvict ? 'e' : ''}` || 'N';
}

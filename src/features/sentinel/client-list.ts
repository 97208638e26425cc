/** CLIENT LIST and CLIENT INFO. */
import { cut } from './dispatch.ts';
import { error, SYNTAX_ERROR, text, type Reply } from './reply.ts';
import { asInteger } from './request.ts';
import type { Connections, Session } from './session.ts';

/** About a thousand clients. A list is made in one piece, during which the heartbeat waits. */
export const MAX_LIST_BYTES = 256 * 1024;

/** Some clients fail on a line that lacks these. We do not measure them. */
const BUFFERS = 'qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 tot-mem=0';

export type ClientFilter = (session: Session) => boolean;

export function listClients([option, ...values]: readonly string[], connections: Connections): Reply {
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

export function describeClient(session: Session, nowMs: number): string {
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

export function unknownType(type: string): Reply {
  return error(`ERR Unknown client type '${cut(type)}'`);
}

export function secondsSince(thenMs: number, nowMs: number): number {
  return Math.floor((nowMs - thenMs) / 1000);
}

function list(sessions: readonly Session[]): Reply {
  const nowMs = performance.now();
  let lines = '';
  for (const session of sessions) {
    const line = describeClient(session, nowMs);
    if (lines.length + line.length > MAX_LIST_BYTES) break;
    lines += line;
  }
  return text(lines);
}

function flagsOf({ subscriptions, tracking, noEvict }: Session): string {
  const tracked = tracking ? (tracking.mode === 'bcast' ? 'tB' : 't') : '';
  return `${subscriptions.size > 0 ? 'P' : ''}${tracked}${noEvict ? 'e' : ''}` || 'N';
}

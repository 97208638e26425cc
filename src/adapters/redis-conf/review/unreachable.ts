/** The directives that keep members on different hosts from replicating. */
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { isLoopback } from '../../../base/address.ts';
import { isGroupOnOneHost } from '../generated-conf.ts';
import type { ConfFinding, ReviewedConf } from './finding.ts';

export const SET_PASSWORD = 'Set AUTOPILOT_REDIS_PASSWORD or AUTOPILOT_REDIS_PASSWORD_FILE.';

function isOwnAddress(host: string): boolean {
  return Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ address }) => address === host));
}

/**
 * Whether Redis is sure not to listen on the advertised address. A name, or an address that this host lacks, may be
 * translated to any of Redis's. And a file that binds none of this host's addresses is being checked for another host.
 */
function missesAddress(binds: readonly string[], advertise: string): boolean {
  const isAllLoopback = binds.every(isLoopback);
  if (isAllLoopback && !isLoopback(advertise)) return true;
  if (!isIP(advertise) || !(isLoopback(advertise) || isOwnAddress(advertise))) return false;
  const wildcard = isIP(advertise) === 4 ? /^(\*|[0.]+)$/ : /^(::\*|0*:[0:]+)$/;
  if (binds.some((bind) => bind === advertise || wildcard.test(bind) || /^[a-z][^:]*$/i.test(bind))) return false;
  return isAllLoopback || binds.some((bind) => !isLoopback(bind) && (isOwnAddress(bind) || /^[*:0.]+$/.test(bind)));
}

/** No replica attaches to such a member, so it may be meant for the clients on its own host. */
function isNeverPrimary({ settings, get }: ReviewedConf): boolean {
  return settings.priority === 0 || get('replica-priority')?.value === '0';
}

function reviewBind(conf: ReviewedConf): ConfFinding[] {
  const { settings } = conf;
  const { advertise } = settings;
  const given = conf.get('bind');
  // The agent's own ports are on its `bind` too, so whoever sets that to another address forwards them all.
  if (!given?.value || given.value === settings.bind) return [];
  const binds = given.value.split(/ +/).map((address) => address.replace(/^-/, '').toLowerCase());
  const isMissed = advertise ? missesAddress(binds, advertise) : binds.every(isLoopback) && !isGroupOnOneHost(settings);
  if (!isMissed) return [];
  const listens = binds.every(isLoopback) ? 'on loopback only' : 'elsewhere';
  const address = advertise && isOwnAddress(advertise) ? advertise : "this host's address";
  return [
    {
      name: 'bind',
      level: isNeverPrimary(conf) ? 'warning' : 'broken',
      message: `${given.subject} has Redis listen ${listens}, so no replica or client can reach it at ${advertise ?? "the member's address"}.`,
      remedy: `Add ${address} to it, or remove it. If the whole group is on this host, set advertise to an address that it names.`,
    },
  ];
}

function reviewSourceAddress({ settings, get }: ReviewedConf): ConfFinding[] {
  const given = get('bind-source-addr');
  if (!given || !isLoopback(given.value) || isGroupOnOneHost(settings)) return [];
  const message = `${given.subject} is a loopback address, from which Redis cannot reach a primary on another host.`;
  return [{ name: 'bind-source-addr', level: 'broken', message, remedy: 'Remove it.' }];
}

function reviewProtectedMode(conf: ReviewedConf): ConfFinding[] {
  const { settings, get } = conf;
  const given = get('protected-mode');
  if (given?.value.toLowerCase() !== 'yes' || isGroupOnOneHost(settings)) return [];
  // On Redis 6.2, any `bind` ends protected mode.
  const level = settings.bind || get('bind') ? 'likely-broken' : 'broken';
  return [
    {
      name: 'protected-mode',
      level: isNeverPrimary(conf) ? 'warning' : level,
      message: `${given.subject} is on and Redis has no password, so it turns away every replica and client on another host.`,
      remedy: `${SET_PASSWORD} Or, on a network that you trust, set protected-mode no.`,
    },
  ];
}

/** `isOpen`: Redis's default user has no password. */
export function reviewReach(conf: ReviewedConf, isOpen: boolean): ConfFinding[] {
  return [...reviewBind(conf), ...reviewSourceAddress(conf), ...(isOpen ? reviewProtectedMode(conf) : [])];
}

import { formatAddress, parseAddress } from '../../base/address.ts';
import { UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { matching, password, path } from '../kinds.ts';
import { setting, type Values } from '../setting.ts';

const DEFAULT_PORT = 2379;
const MAX_SERVERS = 9;

/** An entry may keep the scheme that it has in etcd's own lists of endpoints, or repeat the store's. */
const ENTRY = /^(?:(https?|etcd|etcd\+tls):\/\/)?((?:\[[\da-f:.]+\]|\w[\w.-]{0,252})(?::\d{1,5})?)\/?$/i;

export interface EtcdUrl {
  readonly tls: boolean;
  readonly servers: readonly Endpoint[];
}

/** Reads `etcd://host:port,host:port`, or the same with `etcd+tls`. Its errors quote nothing, in case of a password. */
export function parseEtcdUrl(store: string): EtcdUrl {
  const [, secure, list = ''] = /^etcd(\+tls)?:\/\/(.*)$/is.exec(store.trim()) ?? [];
  const entries = list.split(',').map((entry) => ENTRY.exec(entry.trim()));
  const servers = entries.map((entry) => parseAddress(entry?.[2]?.toLowerCase() ?? '', DEFAULT_PORT));
  const isValid = ({ host, port }: Endpoint): boolean =>
    port > 0 && URL.canParse(`http://${formatAddress(host, port)}`);
  if (entries.includes(null) || !servers.every(isValid)) {
    throw new UserError(
      'The etcd store is not a list of hosts and ports.',
      'Write it like etcd://10.0.0.1:2379,10.0.0.2:2379, with an IPv6 address in brackets. A login goes in etcdUser and etcdPasswordFile.',
    );
  }
  if (servers.length > MAX_SERVERS) {
    throw new UserError(`The etcd store lists more than ${MAX_SERVERS} servers.`, 'List three or five of them.');
  }
  const isRepeat = ({ host, port }: Endpoint, at: number): boolean =>
    servers.slice(0, at).some((earlier) => earlier.host === host && earlier.port === port);
  return {
    tls: secure !== undefined || entries.some((entry) => /^(https|etcd\+tls)$/i.test(entry?.[1] ?? '')),
    servers: servers.filter((server, at) => !isRepeat(server, at)),
  };
}

export const etcdSettings = {
  etcdUser: setting(
    'etcdUser',
    matching('user', /^[^\s:]{1,256}$/, 'a name without spaces or a colon'),
    'The user that logs in to etcd.',
  ),
  etcdPassword: setting('etcdPassword', password, "The etcd user's password.", { secret: true }),
  etcdPasswordFile: setting('etcdPasswordFile', path, "File that holds the etcd user's password."),
  etcdCaFile: setting('etcdCaFile', path, "The authorities that sign etcd's certificates. It turns TLS on.", {
    derived: "Node's own",
  }),
  etcdCertFile: setting('etcdCertFile', path, 'A client certificate for etcd. It turns TLS on.'),
  etcdKeyFile: setting('etcdKeyFile', path, 'The private key of etcdCertFile.'),
};

export type EtcdSettings = Partial<Values<typeof etcdSettings>>;

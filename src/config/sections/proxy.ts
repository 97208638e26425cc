import { parseAddress } from '../../base/address.ts';
import { boolean, duration, hostAndPort, integer, scalar } from '../kinds.ts';
import { setting } from '../setting.ts';

const listenAddress = scalar('host:port', 'host:port, such as 127.0.0.1:6379, 0.0.0.0:6379 or [::]:6379', (text) => {
  // A bare port would pass for a host name.
  if (/^\d+$/.test(text) || text.startsWith(':')) return undefined;
  return hostAndPort.parse(text, String);
});

const of = (flag: string): { flag: string; variable: string } => ({
  flag,
  variable: `AUTOPILOT_PROXY_${flag.replaceAll('-', '_').toUpperCase()}`,
});

/** Only `redis-autopilot proxy` reads these. */
export const proxySettings = {
  proxyListen: setting('proxyListen', listenAddress, "Where the proxy's clients connect.", {
    ...of('listen'),
    default: '127.0.0.1:6379',
  }),
  proxyDurable: setting(
    'proxyDurable',
    boolean,
    'Answer a write only once replicas have confirmed it. --no-durable turns it off.',
    {
      ...of('durable'),
      default: 'true',
    },
  ),
  proxyMaxWaitMs: setting('proxyMaxWait', duration(), 'How long a command waits for a primary, or a confirmation.', {
    ...of('max-wait'),
    derived: "5 of the group's failure timeouts",
  }),
  proxyMaxClients: setting('proxyMaxClients', integer(1, 1_000_000), 'Limit on connections to the proxy.', {
    ...of('max-clients'),
    default: '20000',
  }),
};

export function listenAddressOf({ proxyListen }: { readonly proxyListen: string }): { host: string; port: number } {
  return parseAddress(proxyListen, 6379);
}

import type { Group } from '../../lab/group.ts';
import type { Host } from '../../lab/host.ts';
import type { FaultTraits } from '../arena.ts';

export interface Fault extends FaultTraits {
  /** It is over as soon as it is done. */
  readonly instant?: true;
  /** `other` is some other member. The round ends every fault: it heals, thaws and starts whatever is down. */
  strike(group: Group, host: Host, other: Host): unknown;
}

const freeze = (part: 'host' | 'agent' | 'redis', what: string): Fault => {
  return { kind: 'freeze', what, disarms: true, strike: (_, host) => host.freeze(part) };
};

const typed = (what: string, command: (other: Host) => [string, ...(string | number)[]]): Fault => {
  return { kind: 'bad-config', what, instant: true, strike: (_, host, other) => host.redis(...command(other)) };
};

/** The variable holds for one start only. */
async function restartWith(host: Host, variable: string, value: string): Promise<void> {
  await host.stop();
  const before = host.env[variable];
  host.env[variable] = value;
  // A sidecar's prestart may refuse the value, which is one of the outcomes under test.
  await host.start().catch(() => {});
  host.env[variable] = before;
}

export const WRONG_SECRET: Fault = {
  kind: 'bad-config',
  what: 'restart % with a wrong secret',
  strike: (_, host) => restartWith(host, 'AUTOPILOT_SECRET', 'not-the-secret-of-this-group'),
};

export const FAULTS: readonly Fault[] = [
  { kind: 'kill', what: 'kill the Redis of %', instant: true, strike: (_, host) => host.killRedis() },
  { kind: 'kill', what: 'kill the agent of %', disarms: true, strike: (_, host) => host.signalAgent('SIGKILL') },
  { kind: 'kill', what: 'kill the host of %', strike: (_, host) => host.kill() },
  { kind: 'kill', what: 'kill every host', strike: (group) => Promise.all(group.hosts.map((host) => host.kill())) },
  freeze('redis', 'freeze the Redis of %'),
  freeze('agent', 'freeze the agent of %'),
  freeze('host', 'freeze the host of %'),
  { kind: 'wipe', what: 'kill % and wipe its disk', strike: (_, host) => host.wipe() },
  { kind: 'partition', what: 'cut % off from its peers', strike: (group, host) => group.partition(host, ['peers']) },
  {
    kind: 'partition',
    what: 'cut % off from all but clients',
    strike: (group, host) => group.partition(host, ['peers', 'store']),
  },
  {
    kind: 'partition',
    what: 'cut % off from one peer',
    strike: (group, host, other) => group.partition(host, [other]),
  },
  {
    kind: 'partition',
    what: 'drop what % sends to its peers',
    strike: (group, host) => group.partition(host, ['peers'], true),
  },
  {
    kind: 'store-outage',
    what: 'reset all connections to the store',
    strike: (group) => group.interruptStore('reset'),
  },
  { kind: 'store-outage', what: 'hold back all store traffic', strike: (group) => group.interruptStore('silence') },
  typed('type REPLICAOF NO ONE on %', () => ['REPLICAOF', 'NO', 'ONE']),
  typed('point % at another member by hand', (other) => ['REPLICAOF', other.host, other.redisPort]),
  typed('set a wrong masterauth on %', () => ['CONFIG', 'SET', 'masterauth', 'wrong']),
  {
    kind: 'bad-config',
    what: 'restart % with an invalid setting',
    planned: true,
    strike: (_, host) => restartWith(host, 'AUTOPILOT_FAILURE_TIMEOUT', 'soon'),
  },
  WRONG_SECRET,
  {
    kind: 'switchover',
    what: 'switch over',
    planned: true,
    instant: true,
    // Another fault may well make it fail.
    strike: (group) => group.cli(['switchover', '--timeout', '15s']),
  },
  { kind: 'restart', what: 'stop % with SIGTERM', planned: true, strike: (_, host) => host.stop() },
  {
    kind: 'restart',
    what: 'stop every member with SIGTERM',
    planned: true,
    strike: (group) => Promise.all(group.hosts.map((host) => host.stop())),
  },
];

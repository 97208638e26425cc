import { setTimeout as sleep } from 'node:timers/promises';
import type { Group } from '../../lab/group.ts';
import type { Host } from '../../lab/host.ts';
import type { LabProxy } from '../../lab/proxy.ts';
import type { FaultDescription } from '../group-under-test.ts';

export interface LocalFault extends FaultDescription {
  /** The fault ends as soon as it has been injected. */
  readonly instant?: true;
  /** The members whose proxies the fault ends, or may cut off from a primary that serves. */
  readonly hitsProxiesOf?: (host: Host, other: Host) => Host[];
  /**
   * `other` is some other member, and `proxy` is the one beside `host`. No fault undoes itself: at its end, the round
   * heals the network, thaws what is frozen and starts what is down.
   */
  inject(group: Group, host: Host, other: Host, proxy: LabProxy | undefined): unknown;
}

const freeze = (part: 'host' | 'agent' | 'redis', what: string): LocalFault => {
  const fault: LocalFault = { kind: 'freeze', what, disablesAgent: true, inject: (_, host) => host.freeze(part) };
  return part === 'agent' ? fault : { ...fault, freezesRedis: true };
};

const isolate = (what: string, from: readonly ('peers' | 'store')[], oneWay = false): LocalFault => {
  const inject: LocalFault['inject'] = (group, host) => group.partition(host, from, oneWay);
  return { kind: 'partition', what, hitsProxiesOf: (host) => [host], inject };
};

const endProxy = (what: string, signal: 'SIGKILL' | 'SIGTERM'): LocalFault => {
  const inject: LocalFault['inject'] = (_group, _host, _other, proxy) => proxy?.stop(signal);
  return { kind: 'proxy', what, hitsProxiesOf: (host) => [host], inject };
};

const manualCommand = (what: string, command: (other: Host) => [string, ...(string | number)[]]): LocalFault => {
  return { kind: 'bad-config', what, instant: true, inject: (_, host, other) => host.redis(...command(other)) };
};

/** Restarts a member with a variable set for that one start. */
async function restartWith(host: Host, variable: string, value: string): Promise<void> {
  await host.stop();
  const before = host.env[variable];
  host.env[variable] = value;
  // A sidecar's prestart may refuse the value, which is one of the outcomes under test.
  await host.start().catch(() => {});
  host.env[variable] = before;
}

/** Long enough for each client to send a write, and too short for anybody to notice the silence. */
const LOST_REPLIES_MS = 150;

/**
 * Writes from the proxy beside `other` run and reach a replica, and their replies never arrive. A crash alone almost
 * never does that, and only then does a proxy that sends a write again have it done twice.
 */
async function loseReplies(group: Group, host: Host, other: Host): Promise<void> {
  await group.partition(host, [other], true);
  await sleep(LOST_REPLIES_MS);
  host.killRedis();
}

export const WRONG_SECRET: LocalFault = {
  kind: 'bad-config',
  what: 'restart % with a wrong secret',
  inject: (_, host) => restartWith(host, 'AUTOPILOT_SECRET', 'not-the-secret-of-this-group'),
};

export const FAULTS: readonly LocalFault[] = [
  { kind: 'kill', what: 'kill the Redis of %', instant: true, inject: (_, host) => host.killRedis() },
  { kind: 'kill', what: 'kill the agent of %', disablesAgent: true, inject: (_, host) => host.signalAgent('SIGKILL') },
  { kind: 'kill', what: 'kill the host of %', inject: (_, host) => host.kill() },
  { kind: 'kill', what: 'kill every host', inject: (group) => Promise.all(group.hosts.map((host) => host.kill())) },
  freeze('redis', 'freeze the Redis of %'),
  freeze('agent', 'freeze the agent of %'),
  freeze('host', 'freeze the host of %'),
  { kind: 'wipe', what: 'kill % and wipe its disk', inject: (_, host) => host.wipe() },
  isolate('cut % off from its peers', ['peers']),
  isolate('cut % off from all but clients', ['peers', 'store']),
  {
    kind: 'partition',
    what: 'cut % off from one peer',
    hitsProxiesOf: (host, other) => [host, other],
    inject: (group, host, other) => group.partition(host, [other]),
  },
  isolate('drop what % sends to its peers', ['peers'], true),
  {
    kind: 'store-outage',
    what: 'reset all connections to the store',
    inject: (group) => group.interruptStore('reset'),
  },
  { kind: 'store-outage', what: 'hold back all store traffic', inject: (group) => group.interruptStore('silence') },
  manualCommand('type REPLICAOF NO ONE on %', () => ['REPLICAOF', 'NO', 'ONE']),
  manualCommand('point % at another member by hand', (other) => ['REPLICAOF', other.host, other.redisPort]),
  manualCommand('set a wrong masterauth on %', () => ['CONFIG', 'SET', 'masterauth', 'wrong']),
  {
    kind: 'bad-config',
    what: 'restart % with an invalid setting',
    planned: true,
    inject: (_, host) => restartWith(host, 'AUTOPILOT_FAILURE_TIMEOUT', 'soon'),
  },
  WRONG_SECRET,
  {
    kind: 'switchover',
    what: 'switch over',
    planned: true,
    instant: true,
    // The switchover may fail because of the round's other fault.
    inject: (group) => group.cli(['switchover', '--timeout', '15s']),
  },
  { kind: 'restart', what: 'stop % with SIGTERM', planned: true, inject: (_, host) => host.stop() },
  {
    kind: 'restart',
    what: 'stop every member with SIGTERM',
    planned: true,
    inject: (group) => Promise.all(group.hosts.map((host) => host.stop())),
  },
  endProxy('kill the proxy beside %', 'SIGKILL'),
  { ...endProxy('stop the proxy beside % with SIGTERM', 'SIGTERM'), planned: true },
  {
    kind: 'lost-reply',
    what: 'drop what % sends to one peer and its proxy, then kill its Redis',
    hitsProxiesOf: (host, other) => [host, other],
    inject: loseReplies,
  },
];

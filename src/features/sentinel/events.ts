/** Turns changes of the topology into the messages that a Sentinel publishes. */
import type { Instance, Topology } from './topology.ts';

export interface SentinelEvent {
  readonly channel: string;
  readonly message: string;
  /** Only for those that have subscribed since this time. */
  readonly sinceMs?: number;
}

type Served = Topology & { readonly primary: Instance };

export class Announcer {
  /** The last topology with a primary. Messages name the primary, so other changes are told once there is one. */
  private last: Served | null = null;
  /** What has been said of that primary since. */
  private down: Topology['down'] = null;
  private unsureSinceMs: number | null = null;

  follow(topology: Topology): SentinelEvent[] {
    const { last, unsureSinceMs } = this;
    const { primary } = topology;
    this.unsureSinceMs = primary ? null : (unsureSinceMs ?? performance.now());
    if (!primary) return this.sayDown(topology.down);

    const now = { ...topology, primary };
    const elected = last !== null && last.epoch !== now.epoch;
    const switched = last !== null && address(last.primary) !== address(primary);
    // An election can be over before this agent has heard of its beginning.
    const events = elected && now.failedOver ? this.sayDown('o_down') : [];
    const switchMaster = event(
      '+switch-master',
      `${now.masterName} ${address((last ?? now).primary)} ${address(primary)}`,
    );
    if (elected) events.push(event('+new-epoch', String(now.epoch)));
    if (switched) events.push(event('+failover-end', master(last)));
    if (!switched && this.down) events.push(event('-sdown', master(now)));
    if (!switched && this.down === 'o_down') events.push(event('-odown', master(now)));
    // Jedis learns the primary from nothing else. ioredis reconnects on it, so those who know already are spared.
    if (switched || !last) events.push(switchMaster);
    else if (unsureSinceMs !== null) events.push({ ...switchMaster, sinceMs: unsureSinceMs });
    this.last = now;
    this.down = null;
    // As a Sentinel does, we announce every replica anew after a switch. That, not the switch, is what node-redis hears.
    events.push(...changes('slave', switched ? [] : (last?.replicas ?? []), now.replicas, now));
    events.push(...changes('sentinel', last?.sentinels ?? [], now.sentinels, now));
    return events;
  }

  private sayDown(down: Topology['down']): SentinelEvent[] {
    const { last, down: said } = this;
    if (!last || down === null || down === said || said === 'o_down') return [];
    this.down = down;
    return [
      ...(said === null ? [event('+sdown', master(last))] : []),
      ...(down === 'o_down' ? [event('+odown', `${master(last)} #quorum ${last.quorum}/${last.quorum}`)] : []),
    ];
  }
}

function changes(role: string, before: readonly Instance[], after: readonly Instance[], now: Served): SentinelEvent[] {
  const about = (channel: string, instance: Instance): SentinelEvent =>
    event(channel, `${role} ${instance.name} ${address(instance)} @ ${now.masterName} ${address(now.primary)}`);
  const find = (list: readonly Instance[], instance: Instance): Instance | undefined =>
    list.find((other) => address(other) === address(instance));

  const gone = before.filter((instance) => instance.up && !find(after, instance));
  return [
    ...gone.map((instance) => about('+sdown', instance)),
    ...after.flatMap((instance) => {
      const known = find(before, instance);
      const added = known ? [] : [about(`+${role}`, instance)];
      return (known?.up ?? true) === instance.up
        ? added
        : [...added, about(instance.up ? '-sdown' : '+sdown', instance)];
    }),
  ];
}

function master({ masterName, primary }: Served): string {
  return `master ${masterName} ${address(primary)}`;
}

function address({ host, port }: Instance): string {
  return `${host} ${port}`;
}

function event(channel: string, message: string): SentinelEvent {
  return { channel, message };
}

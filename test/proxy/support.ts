import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { plain, request, Wire } from '../sentinel/wire.ts';
import { succeed } from '../support/scenario.ts';

/** A bare connection to a proxy or a member. It never reconnects, so whatever it sees is the proxy's doing. */
export async function wireTo(target, ...setUp) {
  const wire = await Wire.open(target.redisPort, target.host);
  if (target.password) expect(await wire.ask('AUTH', target.password)).toBe('OK');
  for (const command of setUp)
    expect(await wire.ask(...command.split(' ')), command).not.toEqual(expect.stringMatching(/^-/));
  return wire;
}

export function send(wire, ...commands) {
  wire.write(commands.map((command) => request(...command.split(' '))).join(''));
}

export async function replies(wire, count) {
  const all = [];
  while (all.length < count) all.push(plain(await wire.next()));
  return all;
}

export function awaitBlocked(host, count) {
  return waitFor(`${count} blocked clients`, async () => Number(await host.info('blocked_clients')) >= count);
}

export async function switchOver(group, proxy) {
  await succeed(group, 'switchover');
  return awaitProxy(group, proxy);
}

/** Waits until the group has settled and the proxy uses its primary. */
export async function awaitProxy(group, proxy, hosts = group.hosts) {
  const settled = await group.settled(hosts);
  await waitFor('the proxy to follow', async () => (await proxy.metric('proxy_epoch')) === settled.record.epoch);
  return settled;
}

/**
 * Increments a key on one connection, `depth` at a time, until it is stopped. Each reply must be the next number, so
 * an error, a closed connection, a lost write and a repeated one all fail it.
 */
export async function count(target, key, depth = 1, command = `INCR ${key}`) {
  const wire = await wireTo(target);
  const counter = { value: 0, isRunning: true };
  const done = (async () => {
    while (counter.isRunning) {
      send(wire, ...Array(depth).fill(command));
      for (const reply of await replies(wire, depth)) expect(reply).toBe(String(++counter.value));
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  })();
  done.catch(() => {});
  counter.progress = () => {
    const from = counter.value;
    return Promise.race([done, waitFor(`${key} to rise`, () => counter.value > from + depth)]);
  };
  counter.stop = async () => {
    await counter.progress();
    counter.isRunning = false;
    await done;
    expect(await wire.ask('GET', key)).toBe(String(counter.value));
  };
  return counter;
}

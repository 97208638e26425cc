import { randomBytes } from 'node:crypto';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';

export const NO_PERSISTENCE = ['--save', '', '--repl-diskless-load', 'swapdb'];

/** Values of 1 KiB that do not compress, so that Redis's delays for each key add up as they would for much data. */
export async function fill(host, keys) {
  const redis = await connectTo(host);
  await redis.mset(Object.fromEntries(Array.from({ length: keys }, (_, at) => [`bulk:${at}`, randomBytes(1024)])));
  redis.disconnect();
}

/** Writes a key, and waits until these hosts have it. */
export async function spread(primary, hosts, value) {
  await primary.redis('SET', 'key', value);
  for (const host of hosts) await holds(host, value);
}

export function holds(host, value) {
  return waitFor(`${host.name} to hold "${value}"`, async () => (await host.redis('GET', 'key')) === value);
}

export function becomes(host, field, value) {
  return waitFor(`${field} of ${host.name} to be ${value}`, async () => (await host.info(field)) === value);
}

export async function troubleCodesOf(host) {
  return (await host.status())?.troubles.map(({ code }) => code);
}

export function says(group, host, pattern) {
  return waitFor(`${host.name} to say ${pattern}`, () => pattern.test(group.journal.text(host.name)));
}

/** Sends a command that does not return, such as an endless script, and hangs up when the test ends. */
export async function occupy(host, atEnd, ...command) {
  const redis = await connectTo(host, 120_000);
  atEnd(() => redis.disconnect());
  redis.call(...command).catch(() => {});
}

export function promotionsOf(group, host) {
  return group.journal.entries(host.name).filter(({ text }) => /(MASTER|PRIMARY) MODE enabled/.test(text)).length;
}

/** Has the host's processes see a mount that nothing else sees, and that ends with them. It needs root. */
export function mountFor(host, ...args) {
  const mount = args.map((_, at) => `"$${at + 1}"`).join(' ');
  const script = `mount ${mount} && shift ${args.length} && exec "$@"`;
  host.plan.launcher = [...host.plan.launcher, 'unshare', '--mount', 'sh', '-c', script, 'sh', ...args];
}

// Compares our replies with those of a real Sentinel that watches the same group.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { scenario, T } from '../support/scenario.ts';
import { fieldsOf, plain, sentinelOf, Wire } from './wire.ts';

/** Ages, offsets and the like: both must give a number, but not the same one. */
const COUNTS =
  /^(last-|link-pending|info-refresh|role-reported-time|[so]-down-time|slave-repl-offset|config-epoch|id$)/;

const ALIKE = [
  'PING|PING hello|PING a b|ROLE|ROLE x|GET a b|SELECT 0|PUBLISH a b|INFO nothing|AUTH a b c',
  'SENTINEL|SENTINEL nonsense|SENTINEL master|SENTINEL ckquorum mymaster|SENTINEL ckquorum other',
  'SENTINEL get-master-addr-by-name mymaster|sentinel GET-MASTER-ADDR-BY-NAME other|SENTINEL master other',
  'SENTINEL replicas other|SENTINEL sentinels other|SENTINEL failover other',
  'SENTINEL master mymaster|SENTINEL masters|SENTINEL replicas mymaster|SENTINEL slaves mymaster',
  'HELLO|HELLO 4|HELLO x|HELLO 2 nonsense|CLIENT|CLIENT nonsense',
  'CLIENT GETNAME|CLIENT SETNAME é|CLIENT SETNAME app|CLIENT GETNAME',
  'UNSUBSCRIBE|SUBSCRIBE +sdown|PSUBSCRIBE x*|PING|PING x|ROLE|UNSUBSCRIBE|PUNSUBSCRIBE x*|PUNSUBSCRIBE|PING',
].flatMap((line) => line.split('|'));

/** Blanks what must differ, and puts lists of entries in one order. */
function comparable({ type, value }, name = '') {
  if (!Array.isArray(value)) {
    return { type, value: COUNTS.test(name) || name === 'version' ? value.replace(/\d+/g, 'N') : value };
  }
  const items = value.map((item, at) => comparable(item, at % 2 === 1 ? String(value[at - 1].value) : ''));
  if (value.every((item) => Array.isArray(item.value))) items.sort((a, b) => plain(a)[1].localeCompare(plain(b)[1]));
  return { type, value: items };
}

async function startSentinel(group, primary, children) {
  const port = await freePort();
  const conf = join(group.dir, `sentinel-${port}.conf`);
  const lines = [
    `port ${port}\nbind 127.0.0.1\ndir ${group.dir}`,
    `sentinel monitor mymaster ${primary.host} ${primary.redisPort} 2`,
    `sentinel down-after-milliseconds mymaster ${LONG_T}`,
    `sentinel failover-timeout mymaster ${10 * LONG_T}`,
    'sentinel parallel-syncs mymaster 2',
  ];
  writeFileSync(conf, `${lines.join('\n')}\n`);
  children.push(new Child([await findProgram('redis-server'), conf, '--sentinel'], process.env, () => {}));
  return port;
}

// Neither side is to fail over on a busy machine.
const LONG_T = 20 * T;
const env = { AUTOPILOT_SENTINEL_MASTER_NAME: 'mymaster', AUTOPILOT_FAILURE_TIMEOUT: `${LONG_T}ms` };

scenario('answers as a real Sentinel does, field by field, in RESP2 and RESP3', { env }, async (group) => {
  const { primary, replicas } = await group.start();
  const children = [];
  try {
    const [port] = await Promise.all([0, 1, 2].map(() => startSentinel(group, primary, children)));
    const watcher = await waitFor('the Sentinel to listen', () => Wire.open(port));
    await waitFor('the Sentinel to know everybody', async () => {
      const lists = [];
      for (const what of ['replicas', 'sentinels']) lists.push(...(await watcher.ask('SENTINEL', what, 'mymaster')));
      return lists.map(fieldsOf).filter(({ runid, flags }) => runid && !flags.includes(',')).length === 4;
    });

    for (const protocol of ['2', '3']) {
      const [real, ours] = await Promise.all([Wire.open(port), sentinelOf(replicas[0])]);
      const both = (...words) => Promise.all([real.typed(...words), ours.typed(...words)]);
      for (const line of [`HELLO ${protocol}`, ...ALIKE]) {
        const [expected, got] = await both(...line.split(' '));
        expect(comparable(got), `${line} in RESP${protocol}`).toEqual(comparable(expected));
      }

      // Each has ids and ports of its own, so here only the form can be the same.
      const form = (reply) => JSON.stringify(comparable(reply)).replace(/\b[0-9a-f]{40}\b|\b\d{4,5}\b/g, '_');
      for (const line of ['SENTINEL sentinels mymaster', 'SENTINEL myid']) {
        const [expected, got] = await both(...line.split(' '));
        expect(form(got), line).toBe(form(expected));
      }

      const [expected, got] = await both('INFO', 'sentinel');
      expect(got.type).toBe(expected.type);
      expect(got.value.split('\r\n')).toEqual(expect.arrayContaining(expected.value.split('\r\n')));
    }

    const ours = await sentinelOf(replicas[0]);
    const cached = async (wire) => {
      const [name, entries] = await wire.ask('SENTINEL', 'info-cache', 'mymaster');
      const texts = entries.map(([, text]) => text?.replace(/offset:\d+/g, 'offset:N').split('\r\n') ?? []);
      const portOf = (lines) => lines.find((line) => line.startsWith('tcp_port')) ?? '';
      return [name, texts[0], ...texts.slice(1).sort((a, b) => portOf(a).localeCompare(portOf(b)))];
    };
    const [name, ...known] = await cached(ours);
    expect(known.map((lines) => lines.find((line) => line.startsWith('role')))).toEqual([
      'role:master',
      'role:slave',
      'role:slave',
    ]);
    expect(await cached(watcher)).toEqual([name, ...known.map((lines) => expect.arrayContaining(lines))]);

    await replicas[1].redis('CONFIG', 'SET', 'replica-announced', 'no');
    for (const wire of [ours, watcher]) {
      const ports = async () => (await wire.ask('SENTINEL', 'replicas', 'mymaster')).map((e) => fieldsOf(e).port);
      await waitFor('the replica to be left out', async () => (await ports()).length < 2);
      expect(await ports()).toEqual([String(replicas[0].redisPort)]);
      expect(fieldsOf(await wire.ask('SENTINEL', 'master', 'mymaster'))['num-slaves']).toBe('2');
    }

    for (const bytes of ['*x\r\n', '*1\r\n+a\r\n', '*1\r\n$-1\r\n', 'PING "a\r\n', '\r\n*0\r\nPING "a b"\n']) {
      const wires = await Promise.all([Wire.open(port), sentinelOf(primary)]);
      for (const wire of wires) wire.write(bytes);
      expect(await wires[1].next(), JSON.stringify(bytes)).toEqual(await wires[0].next());
    }
  } finally {
    await Promise.all(children.map((child) => child.killWithChildren()));
  }
});

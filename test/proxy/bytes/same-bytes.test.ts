// X1: whatever works directly works through the proxy, byte for byte.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Group } from '../../../src/tools/lab/group.ts';
import { PATIENT } from '../../security/support.ts';
import { findProgram } from '../../support/programs.ts';
import { bundle } from '../../support/shared.ts';
import { fuzzing } from '../fuzzing.ts';
import { COMMANDS, EVER_CHANGING, LEFT_OUT } from './commands.ts';
import { hello, IN_BOTH_PROTOCOLS, OTHERS } from './dialogues.ts';
import { encode, expectSameBytes, record, wordsOf } from './recording.ts';
import { requestStream } from './streams.ts';

/** They are compared in dialogues, since they change how a connection is answered. SYNC is what `--rdb` sends. */
const IN_DIALOGUES = 'multi subscribe psubscribe ssubscribe monitor reset quit sync psync'.split(' ');

describe.each([
  ['Redis 8', 'redis-server', '8', ['--enable-debug-command', 'yes']],
  ['Redis 6.2', 'redis-server', '6.2', []],
  ['Valkey', 'valkey-server', '9', ['--enable-debug-command', 'yes']],
])('on %s', (_title, program, version, debugArgs) => {
  let group, primary, proxy;
  /** Each of the server's commands, with its subcommand as in `client|id`, and its arity. */
  let arities;

  beforeAll(async () => {
    const redisArgs = [...debugArgs, '--repl-diskless-sync-delay', '0'];
    const redisServer = await findProgram(program, version);
    group = new Group({ main: await bundle(), size: 2, env: PATIENT, redisServer, redisArgs });
    ({ primary } = await group.start());
    proxy = await group.startProxy();
    const entries = (await primary.redis('COMMAND')).flatMap((entry) => (entry[9]?.length ? entry[9] : [entry]));
    arities = new Map(entries.map(([name, arity]) => [name.toLowerCase(), arity]));
  });
  afterAll(() => group?.close());

  async function compare(dialogue, mask = (text) => text) {
    const direct = await record(primary, primary, dialogue);
    const proxied = await record(proxy, primary, dialogue);
    direct.forEach((text, at) => expectSameBytes(mask(proxied[at]), mask(text), `connection ${at}`));
    return direct;
  }

  function inProtocol(protocol, dialogue) {
    const greeting = async (...clients) => {
      for (const client of clients) await hello(client, protocol);
      await dialogue(...clients);
    };
    return Object.defineProperty(greeting, 'length', { value: dialogue.length });
  }

  /** Outside a cluster, each subcommand of CLUSTER gets the same refusal, whatever its arguments are. */
  function allCommands() {
    const plain = [...arities].filter(([name]) => /^cluster\b|\|help$/.test(name));
    const calls = plain.map(([name, arity]) => [...name.split('|'), '0', '0', '0', '0', '0'].slice(0, Math.abs(arity)));
    return [...COMMANDS, ...calls];
  }

  function nameOf(command) {
    const [first, second] = wordsOf(command).map((word) => word.toLowerCase());
    return arities.has(first) ? first : `${first}|${second}`;
  }

  test('every command of the server is compared, or left out for a reason', () => {
    const compared = [...allCommands(), ...EVER_CHANGING].map(nameOf);
    // Redis 6.2 lists these two as commands, and closes a connection that sends them.
    const known = new Set([...compared, ...IN_DIALOGUES, ...Object.values(LEFT_OUT).flat(), 'post', 'host:']);
    expect(arities.size).toBeGreaterThan(200);
    expect([...arities.keys()].filter((name) => !known.has(name))).toEqual([]);
  });

  describe.each([2, 3])('in RESP%i', (protocol) => {
    test('every command, one by one', async () => {
      const misused = [];
      const oneByOne = async (client) => {
        for (const command of allCommands()) {
          const isMisused = /^-ERR (wrong number|syntax error)/.test(await client.say(command));
          if (isMisused && command !== 'GET') misused.push(command);
        }
      };
      await compare(inProtocol(protocol, oneByOne));
      expect(misused).toEqual([]);
    });

    test('every command, in one pipeline', () =>
      compare(inProtocol(protocol, (client) => client.say(...allCommands()))));

    test('the commands whose replies are never the same', async () => {
      const typesOnly = async (client) => {
        let types = '';
        for (const command of EVER_CHANGING) types += (await client.say(command))[0];
        client.wire.text = types;
      };
      await compare(inProtocol(protocol, typesOnly));
    });

    test.each(Object.entries(IN_BOTH_PROTOCOLS))('%s', (_name, dialogue) => compare(inProtocol(protocol, dialogue)));
  });

  test.each(Object.entries(OTHERS))('%s', (_name, dialogue) => compare(dialogue));

  test('random streams of requests, and streams with bytes changed', async () => {
    const withoutId = (text) => text.replace(/\$2\r\nid\r\n:\d+/g, 'id');
    const holds = async (stream) => void (await compare((client) => client.end(stream), withoutId));
    await fc.assert(fc.asyncProperty(requestStream, holds), fuzzing(100));
  }, 0);

  async function redisCli(target, args, input = '') {
    const running = promisify(execFile)(await findProgram('redis-cli', '8'), ['-p', target.redisPort, ...args]);
    running.child.stdin.end(input);
    return (await running).stdout;
  }

  test('redis-cli --pipe', async () => {
    const input = `${encode('INCR piped').repeat(20_000)}INCR piped\r\n`;
    const direct = await redisCli(primary, ['--pipe'], input);
    expect(await redisCli(proxy, ['--pipe'], input)).toBe(direct);
    expect(await primary.redis('GETDEL', 'piped')).toBe('40002');
  });

  test('redis-cli --rdb', async () => {
    await primary.redis('FLUSHALL');
    await primary.redis('SET', 'saved', 'a value');
    const dataOf = async (target) => {
      const file = join(group.dir, `${target.name}.rdb`);
      await redisCli(target, ['--rdb', file]);
      const text = readFileSync(file, 'latin1');
      // Between the version and the keys stands the time, and at the end a checksum of it all.
      return text.slice(0, 9) + text.slice(text.lastIndexOf('\xfe\0\xfb'), -8);
    };
    const direct = await dataOf(primary);
    expect(direct).toContain('a value');
    expect(await dataOf(proxy)).toBe(direct);
  });

  test('all the while, the proxy has confirmed writes and closed no connection of its own accord', async () => {
    expect(await proxy.metric('proxy_barriers_total')).toBeGreaterThan(0);
    expect(await proxy.metric('proxy_closed_connections_total')).toBe(0);
  });
});

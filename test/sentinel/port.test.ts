// The port by itself, with a status that the test sets.
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { MAX_LIST_BYTES } from '../../src/features/sentinel/client-list.ts';
import { MAX_SUBSCRIPTIONS } from '../../src/features/sentinel/subscriptions.ts';
import { refusal, scratchFile } from '../support/scratch.ts';
import { serve, view } from './served.ts';
import { fieldsOf, plain, request } from './wire.ts';

const ADDRESS = ['SENTINEL', 'get-master-addr-by-name', 'redis'];
const FAILOVER = ['SENTINEL', 'failover', 'redis'];

test('reads need no password, a right one works, and only that allows a failover', async () => {
  const wire = await (await serve({ AUTOPILOT_REDIS_PASSWORD: 'secret' })).open();
  expect(await wire.ask(...ADDRESS)).toEqual(['127.0.0.1', '2']);
  expect(await wire.ask('AUTH', 'wrong')).toMatch(/^-WRONGPASS/);
  expect(await wire.ask(...FAILOVER)).toMatch(/^-NOAUTH/);
  expect(await wire.ask('AUTH', 'default', 'secret')).toBe('OK');
  expect(await wire.ask(...FAILOVER)).toMatch(/^-NOGOODSLAVE/);
});

test('a port with no password takes any, and allows no failover', async () => {
  const wire = await (await serve()).open();
  expect(await wire.ask('AUTH', 'anything')).toBe('OK');
  expect(await wire.ask(...FAILOVER)).toMatch(/^-NOAUTH.*redis-autopilot switchover/);
});

test('a password of its own can be required', async () => {
  const { open } = await serve({
    AUTOPILOT_REDIS_PASSWORD: 'secret',
    AUTOPILOT_SENTINEL_PASSWORD_FILE: scratchFile('password', 'other\r\n'),
    AUTOPILOT_SENTINEL_REQUIRE_AUTH: 'true',
  });
  const wire = await open();
  for (const words of [ADDRESS, ['PING'], ['SUBSCRIBE', 'x']]) expect(await wire.ask(...words)).toMatch(/^-NOAUTH/);
  expect(await wire.ask('HELLO', '3', 'AUTH', 'default', 'secret')).toMatch(/^-WRONGPASS/);
  expect(fieldsOf(await wire.ask('HELLO', '3', 'AUTH', 'default', 'other')).proto).toBe('3');
  expect(await wire.ask(...ADDRESS)).toEqual(['127.0.0.1', '2']);
});

test('a start that cannot work says why', async () => {
  expect(await refusal(() => serve({ AUTOPILOT_SENTINEL_REQUIRE_AUTH: 'true' }))).toContain('there is no password');
  const { port } = await serve();
  expect(await refusal(() => serve({}, port))).toMatch(/is in use.*--sentinel-port/);
});

test('a question during an election waits for the winner, and later replies keep their order', async () => {
  const { open, show, state } = await serve();
  const wire = await open();
  show(view({ sure: false }));
  wire.write(request(...ADDRESS) + request('PING'));
  while (state.asked === 0) await turn();
  show(view({ primary: 'c', epoch: 2 }));
  expect([plain(await wire.next()), plain(await wire.next())]).toEqual([['127.0.0.1', '3'], 'PONG']);
});

test('an agent that has lost sight of the primary gives its address, and sends node-redis on', async () => {
  const { open, show } = await serve();
  const wire = await open();
  show(view({ sure: false, b: { reachable: false, readable: false } }));
  expect(await wire.ask(...ADDRESS)).toEqual(['127.0.0.1', '2']);
  expect(await wire.ask('SENTINEL', 'master', 'redis')).toMatch(/^-MASTERDOWN/);
  expect(fieldsOf((await wire.ask('SENTINEL', 'masters'))[0]).flags).toBe('s_down,master,disconnected');
  expect(await wire.ask('INFO')).toContain('status=sdown');
});

test('an agent that knows the primary to be gone gives no address in any reply', async () => {
  const { open, show } = await serve();
  const wire = await open();
  show(view({ sure: false, election: 'crash', b: { readable: false }, c: { readable: false } }));
  expect(await wire.ask(...ADDRESS)).toBeNull();
  expect(fieldsOf(await wire.ask('SENTINEL', 'master', 'redis'))).toMatchObject({ ip: '?', port: '0' });
  expect(await wire.ask('INFO')).toContain('status=odown,address=?:0');
  expect((await wire.ask('SENTINEL', 'replicas', 'redis')).map((e) => fieldsOf(e)['master-host'])).toEqual(['?', '?']);

  show(view({ sure: false, primary: 'a', role: 'primary', b: { reachable: false }, c: { reachable: false } }));
  expect(await wire.ask('SENTINEL', 'master', 'redis')).toMatch(/^-MASTERDOWN/);
  expect(await wire.ask(...ADDRESS)).toBeNull();
});

/** The messages about the primary that a subscriber has been sent so far. */
async function newsOfPrimary(wire) {
  const messages = [];
  await turn();
  wire.write(request('PING'));
  for (let next; (next = plain(await wire.next()))[0] !== 'pong';) messages.push(next.slice(2).join(' '));
  return messages.filter((message) => /^\S+ (master|redis) /.test(message) && !message.startsWith('+failover-end'));
}

async function subscriber(open) {
  const wire = await open();
  await wire.ask('PSUBSCRIBE', '*');
  return wire;
}

test.each(['switchover', 'stop', 'priority', 'maintenance'])('a move for a %s calls nothing down', async (cause) => {
  const { open, show } = await serve();
  const wire = await subscriber(open);
  show(view({ sure: false }));
  show(view({ sure: false, election: cause, epoch: 2, c: { readable: false } }));
  show(view({ primary: 'c', epoch: 2, cause }));
  expect(await newsOfPrimary(wire)).toEqual(['+switch-master redis 127.0.0.1 2 127.0.0.1 3']);
});

test('a crash is called down even if its election was over before this agent heard of it', async () => {
  const { open, show } = await serve();
  const wire = await subscriber(open);
  show(view({ primary: 'c', epoch: 2, cause: 'crash' }));
  expect((await newsOfPrimary(wire)).map((message) => message.split(' ')[0])).toEqual([
    '+sdown',
    '+odown',
    '+switch-master',
  ]);
});

test("subscribers are told of an agent's first primary", async () => {
  const { open, show } = await serve({}, undefined, view({ sure: false }));
  const wire = await subscriber(open);
  show(view());
  expect(await newsOfPrimary(wire)).toEqual(['+switch-master redis 127.0.0.1 2 127.0.0.1 2']);
});

test('when a doubt ends with the same primary, those who came meanwhile are told which it is', async () => {
  const { open, show } = await serve();
  const early = await subscriber(open);
  show(view({ sure: false, b: { reachable: false, readable: false } }));
  const late = await subscriber(open);
  show(view());
  const back = '-sdown master redis 127.0.0.1 2';
  expect(await newsOfPrimary(early)).toEqual(['+sdown master redis 127.0.0.1 2', back]);
  expect(await newsOfPrimary(late)).toEqual([back, '+switch-master redis 127.0.0.1 2 127.0.0.1 2']);
});

test('subscribers hear of each change once', async () => {
  const { open, show } = await serve();
  const wire = await open();
  await wire.ask('PSUBSCRIBE', '*');
  const gone = { reachable: false, readable: false };
  show(view({ sure: false, b: gone }));
  show(view({ sure: false, b: gone, election: 'silence' }));
  show(view({ sure: false, b: gone, election: 'silence' }));
  show(view({ primary: 'c', epoch: 2, cause: 'silence', b: gone }));
  show(view({ primary: 'c', epoch: 2 }));
  const expected = [
    /^\+sdown master redis 127.0.0.1 2$/,
    /^\+odown master redis 127.0.0.1 2 #quorum 2\/2$/,
    /^\+new-epoch 2$/,
    /^\+failover-end master redis 127.0.0.1 2$/,
    /^\+switch-master redis 127.0.0.1 2 127.0.0.1 3$/,
    /^\+slave slave 127.0.0.1:1 127.0.0.1 1 @ redis 127.0.0.1 3$/,
    /^\+slave slave 127.0.0.1:2 /,
    /^\+sdown slave 127.0.0.1:2 /,
    /^\+sdown sentinel \w{40} 127.0.0.1 12 @ redis 127.0.0.1 3$/,
    /^-sdown slave 127.0.0.1:2 /,
    /^-sdown sentinel /,
  ];
  for (const pattern of expected)
    expect(
      plain(await wire.next())
        .slice(2)
        .join(' '),
    ).toMatch(pattern);
  expect(await wire.ask('PING')).toEqual(['pong', '']);
});

test('a subscriber that reads nothing is dropped, and another misses nothing', async () => {
  const { open, show } = await serve();
  const [slow, quick, asker] = [await open(), await open(), await open()];
  await slow.ask('PSUBSCRIBE', ...Array.from({ length: MAX_SUBSCRIPTIONS }, (_, at) => '*'.repeat(at + 60)));
  slow.socket.pause();
  await quick.ask('SUBSCRIBE', '+new-epoch');
  for (let epoch = 2; (await asker.ask('INFO', 'clients')).includes('connected_clients:3'); epoch++) {
    show(view({ primary: epoch % 2 ? 'b' : 'c', epoch }));
    expect(await quick.event('+new-epoch')).toBe(String(epoch));
  }
  expect(await quick.ask('PING')).toEqual(['pong', '']);
});

test('at the limit the longest silent client makes room, but no subscriber does', async () => {
  const { open } = await serve({ AUTOPILOT_SENTINEL_MAX_CLIENTS: '2' });
  const [subscriber, idle] = [await open(), await open()];
  await subscriber.ask('SUBSCRIBE', 'x');
  await idle.ask('PING');
  expect(await (await open()).ask('SUBSCRIBE', 'x')).toEqual(['subscribe', 'x', '1']);
  await idle.closed();
  expect(plain(await (await open()).next())).toBe('-ERR max number of clients reached');
  expect(await subscriber.ask('SUBSCRIBE', 'x'.repeat(200))).toMatch(/^-ERR a client may have/);
});

test('a flood is served a little in each turn of the event loop, and in full', async () => {
  const { open, state } = await serve();
  const wires = await Promise.all(Array.from({ length: 10 }, open));
  for (const wire of wires) wire.socket.end('ROLE\r\n'.repeat(5000));
  let most = 0;
  while (wires.some(({ socket }) => !socket.closed)) {
    const before = state.asked;
    await turn();
    most = Math.max(most, state.asked - before);
  }
  // One read alone holds all 5000 of a client's requests.
  expect(most).toBeLessThan(2000);
  for (const wire of wires) expect(wire.text.split('sentinel').length - 1).toBe(5000);
});

test.each([
  ['QUIT', 'QUIT\r\nPING\r\n', /^\+OK\r\n$/],
  ['a request that is too big', 'x'.repeat(17_000), /^-ERR Protocol error: too big request\r\n$/],
  ['an HTTP request', 'POST / HTTP/1.1\r\nPING\r\n', /^-ERR unknown command[^\n]*\n$/],
])('%s ends the connection', async (_what, bytes, reply) => {
  const wire = await (await serve()).open();
  wire.write(bytes);
  await wire.closed();
  expect(wire.text).toMatch(reply);
});

test('any words get exactly one well-formed reply', async () => {
  const { open, entries } = await serve();
  const wire = await open();
  const known =
    'sentinel client hello auth info role master replicas failover setname setinfo help redis 2 3 ' +
    'command acl list docs tracking on prefix config get info-cache dryrun default';
  const word = fc.constantFrom(...known.split(' '), '', 'constructor', '__proto__', 'a\r\n+OK', '\xff\0');
  const property = fc.asyncProperty(fc.array(word, { minLength: 1, maxLength: 4 }), async (words) => {
    await wire.typed(...words);
    expect(await wire.ask('PING', '\xfe')).toBe('\xfe');
  });
  await fc.assert(property, { seed: 26379, numRuns: 1000 });
  expect(entries).toEqual([]);
});

test('where the port has a password, killing another client needs it, and no reply gives it away', async () => {
  const { open } = await serve({ AUTOPILOT_REDIS_PASSWORD: 'secret' });
  const [wire, other, leaver] = [await open(), await open(), await open()];
  expect(await leaver.ask('CLIENT', 'KILL', 'ID', await leaver.ask('CLIENT', 'ID'), 'SKIPME', 'no')).toBe('1');
  expect(await wire.ask('CLIENT', 'KILL', 'TYPE', 'normal')).toMatch(/^-NOAUTH/);
  expect(await other.ask('ACL', 'LIST')).toEqual(['user default on sanitize-payload ~* &* +@all']);
  expect(await other.ask('SENTINEL', 'CONFIG', 'GET', '*pass')).toEqual(['sentinel-pass', '']);
  await wire.ask('AUTH', 'secret');
  expect(await wire.ask('CLIENT', 'KILL', 'TYPE', 'normal')).toBe('1');
  await other.closed();
});

test.each([
  ...['MONITOR m 127.0.0.1 1 2', 'SET redis quorum 1', 'REMOVE redis', 'RESET *', 'CONFIG SET loglevel debug'].map(
    (line) => `SENTINEL ${line}`,
  ),
  ...['FLUSHCONFIG', 'DEBUG', 'SIMULATE-FAILURE help', 'IS-MASTER-DOWN-BY-ADDR 127.0.0.1 2 0 *'].map(
    (line) => `SENTINEL ${line}`,
  ),
  ...['ACL SETUSER a', 'ACL DELUSER a', 'ACL LOAD', 'ACL SAVE', 'CLIENT PAUSE 1000', 'SHUTDOWN'],
])('%s is refused, even with the password', async (line) => {
  const wire = await (await serve({ AUTOPILOT_REDIS_PASSWORD: 'secret' })).open();
  await wire.ask('AUTH', 'secret');
  expect(await wire.ask(...line.split(' '))).toMatch(/^-ERR redis-autopilot does not take this command\. \w/);
});

test('CLIENT LIST is bounded, and clients that leave theirs unread share a bound too', async () => {
  const { open } = await serve();
  const wires = [];
  for (let count = 0; count < 300; count++) {
    const wire = await open();
    for (const what of ['SETNAME', 'SETINFO lib-name', 'SETINFO lib-ver']) {
      await wire.ask('CLIENT', ...what.split(' '), 'x'.repeat(300));
    }
    wires.push(wire);
  }
  onTestFinished(() => wires.forEach(({ socket }) => socket.destroy()));
  const [asker, ...others] = wires;
  const list = await asker.ask('CLIENT', 'LIST');
  expect(list).toMatch(/^id=1 .*\n$/s);
  expect(list.length).toBeLessThanOrEqual(MAX_LIST_BYTES);
  expect(list.length).toBeGreaterThan(MAX_LIST_BYTES - 2000);
  expect(await asker.ask('CLIENT', 'LIST', 'ID', '300')).toMatch(/^id=300 /);

  for (const { socket } of others.slice(0, 40)) socket.pause().write('CLIENT LIST\r\n'.repeat(70));
  await expect.poll(() => asker.ask('INFO', 'clients')).toMatch(/connected_clients:29\d/);
  expect(await asker.ask(...ADDRESS)).toEqual(['127.0.0.1', '2']);
});

test.each([
  ['COMMAND INFO', Array(20).fill('sentinel'), /^-ERR a reply may describe/],
  ['COMMAND LIST FILTERBY PATTERN', ['*'.repeat(300)], /^-ERR a pattern may have/],
  ['SENTINEL CONFIG GET', Array(100).fill('*a*'), /^-ERR the patterns may have/],
  ['CLIENT TRACKING ON BCAST PREFIX', ['x'.repeat(200)], /^-ERR a client may have/],
])('%s has a limit', async (line, words, reply) => {
  const wire = await (await serve()).open();
  expect(await wire.ask(...line.split(' '), ...words)).toMatch(reply);
});

test('INFO-CACHE gives only what the agent knows', async () => {
  const { open, show } = await serve();
  const wire = await open();
  const texts = async () => (await wire.ask('SENTINEL', 'INFO-CACHE', 'redis'))[1].map(([, text]) => text);
  show(view({ sure: false, a: { position: { epoch: 1, offset: 7 } }, c: { reachable: false } }));
  expect(await texts()).toEqual([
    null,
    '# Server\r\nrun_id:a\r\ntcp_port:1\r\n\r\n# Replication\r\nrole:slave\r\nmaster_link_status:up\r\nslave_repl_offset:7\r\n',
    null,
  ]);
  show(view({ a: { linked: false }, c: { redis: 'down' } }));
  expect(await texts()).toEqual([expect.stringContaining('role:master'), expect.not.stringContaining('role'), null]);
});

test('INFO and CONFIG GET tell of this port', async () => {
  const { open, port } = await serve();
  const [wire, other] = [await open(), await open()];
  const sent = [request('CLIENT', 'TRACKING', 'on', 'REDIRECT', '1'), request('SUBSCRIBE', 'x')];
  other.write(sent.join(''));
  await expect.poll(() => other.text).toContain('subscribe');
  expect((await wire.ask('INFO', 'clients', 'stats')).split('\r\n')).toEqual(
    expect.arrayContaining([
      ...['tracking_clients:1', 'pubsub_clients:1', 'total_connections_received:2', 'total_commands_processed:2'],
      `total_net_input_bytes:${sent.join('').length + request('INFO', 'clients', 'stats').length}`,
      `total_net_output_bytes:${other.text.length}`,
    ]),
  );
  expect(await wire.ask('CLIENT', 'LIST', 'TYPE', 'pubsub')).toMatch(/ flags=Pt .* redir=1 /);
  expect(fieldsOf(await wire.ask('SENTINEL', 'CONFIG', 'GET', 'announce-*'))).toEqual({
    'announce-hostnames': 'no',
    'announce-ip': '127.0.0.1',
    'announce-port': String(port),
  });
});

test('with a domain, the other agents are given by name, and Redis by address', async () => {
  const wire = await (await serve({ AUTOPILOT_SENTINEL_DOMAIN: 'members.shop.svc' })).open();
  const hostsOf = async (what) => (await wire.ask('SENTINEL', what, 'redis')).map((entry) => fieldsOf(entry).ip);
  expect(await hostsOf('sentinels')).toEqual(['b.members.shop.svc', 'c.members.shop.svc']);
  expect(await hostsOf('replicas')).toEqual(['127.0.0.1', '127.0.0.1']);
});

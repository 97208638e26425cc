// Each dialogue gets a connection for each of its parameters. All that each connection receives is compared.
import { once } from 'node:events';
import { waitFor } from '../../../src/tools/lab/wait.ts';
import { Wire } from '../../sentinel/wire.ts';
import { encode } from './recording.ts';

const EVERY_BYTE = String.fromCharCode(...Array(256).keys());
/** The proxy keeps no more than 1 MiB of a request or a reply. */
const LARGE = `${EVERY_BYTE}\r\n+OK\r\n*1\r\n`.repeat(4500);

/** Asks on a connection that is not compared. */
async function aside({ wire }, use) {
  const other = await Wire.open(wire.socket.remotePort);
  return use(other).finally(() => other.socket.destroy());
}

function isBlocked(client) {
  const check = (wire) => async () => /flags=b .*cmd=(b|xread)/.test(await wire.ask('CLIENT', 'LIST'));
  return aside(client, (wire) => waitFor('a blocked client', check(wire)));
}

/** Gives the reply, and keeps it out of the comparison. */
async function unrecorded(client, command) {
  const before = client.wire.text;
  const reply = await client.say(command);
  client.wire.text = before;
  return reply;
}

const idOf = async (client) => /\d+/.exec(await unrecorded(client, 'CLIENT ID'))[0];

/** The reply to HELLO holds the connection's id. */
export const hello = (client, protocol) => unrecorded(client, `HELLO ${protocol}`);

/** These are played in RESP2 and in RESP3. */
export const IN_BOTH_PROTOCOLS = {
  'binary and empty values': async (a) => {
    await a.say(['SET', EVERY_BYTE, EVERY_BYTE], ['GET', EVERY_BYTE], ['SET', '', ''], ['GET', ''], [''], [EVERY_BYTE]);
    await a.say(['RPUSH', 'l', 'message', 'subscribe', '\r\n'], 'LRANGE l 0 -1', 'LRANGE l 1 0', 'gEt missing');
  },
  'values above the size that the proxy keeps': async (a, b) => {
    await a.say(['SET', 'big', LARGE], 'GET big', 'INCR n', ['ECHO', LARGE], 'MGET big n big');
    await a.say('MULTI', ['APPEND', 'big', LARGE], 'GET big', 'EXEC', 'CLIENT REPLY SKIP', 'GET big', 'STRLEN big');
    await a.say(['RPUSH', 'l', ...Array(20_000).fill('x'.repeat(60))], 'LRANGE l 0 -1');
    await a.say('SUBSCRIBE c');
    await b.say(['PUBLISH', 'c', LARGE]);
    await a.say(['SUBSCRIBE', LARGE], 'UNSUBSCRIBE c');
  },
  'transactions and their errors': async (a) => {
    await a.say('MULTI', 'SET k v', 'INCR k', 'BLPOP none 0', 'SELECT 1', 'GET k', 'EXEC', 'GET k', 'MULTI', 'EXEC');
    await a.say('MULTI', 'INCR n', 'NO-SUCH', 'EXEC', 'MULTI', 'INCR n', 'GET', 'EXEC', 'MULTI', 'INCR n', 'EXEC now');
    await a.say(
      'MULTI',
      'MULTI',
      'WATCH k',
      'INCR n',
      'EXEC',
      'MULTI',
      'INCR n',
      'DISCARD',
      'EXEC',
      'DISCARD',
      'GET n',
    );
    await a.say('MULTI', 'CLIENT REPLY maybe', 'CLIENT REPLY ON', 'CLIENT REPLY', 'EXEC', 'GET n');
    await a.say('MULTI', 'CLIENT REPLY maybe', 'EXEC', 'GET n');
  },
  WATCH: async (a, b) => {
    for (const change of ['SET k 1', 'GET k']) {
      await a.say('WATCH k');
      await b.say(change);
      await a.say('MULTI', 'INCR k', 'EXEC');
    }
    await a.say('WATCH k', 'INCR k', 'UNWATCH', 'MULTI', 'INCR k', 'EXEC');
  },
  'blocking commands': async (a, b) => {
    await b.say('XGROUP CREATE s g $ MKSTREAM');
    for (const [blocking, waking] of [
      ['BLPOP l 0', 'RPUSH l job'],
      ['BLMOVE l done LEFT LEFT 30', 'RPUSH l job'],
      ['BZPOPMIN z 0', 'ZADD z 1.5 job'],
      ['XREADGROUP GROUP g me BLOCK 0 STREAMS s >', 'XADD s 1-1 a b'],
      ['XREAD BLOCK 0 STREAMS s $', 'XADD s 2-1 a b'],
    ]) {
      const said = a.say(blocking, 'INCR after');
      await isBlocked(a);
      await Promise.all([said, b.say('GET after', waking)]);
    }
  },
  'CLIENT UNBLOCK and CLIENT KILL': async (a, b) => {
    const id = await idOf(a);
    for (const how of ['TIMEOUT', 'ERROR']) {
      const said = a.say('BLPOP l 0');
      await isBlocked(a);
      await Promise.all([said, b.say(`CLIENT UNBLOCK ${id} ${how}`)]);
    }
    await Promise.all([b.say(`CLIENT KILL ID ${id}`), a.closes()]);
    b.send('INCR n', `CLIENT KILL ID ${await idOf(b)} SKIPME no`, 'INCR n');
    await b.closes();
  },
  ...Object.fromEntries(['', 'P', 'S'].map((kind) => [`${kind}SUBSCRIBE`, subscribing(kind)])),
  'subscriptions of all kinds, with publishing to oneself': async (a) => {
    await a.say('SUBSCRIBE c', 'PSUBSCRIBE c*', 'SSUBSCRIBE c', 'PUBLISH c hi', 'SPUBLISH c hi', 'INCR n');
    await a.say('MULTI', 'PUBLISH c hi', 'INCR n', 'EXEC', ['EVAL', 'return redis.call("publish","c","hi")', '0']);
    await a.say('UNSUBSCRIBE', 'GET n', 'SUNSUBSCRIBE', 'PUNSUBSCRIBE', 'GET n');
  },
  'subscribing inside MULTI': async (a, b) => {
    await a.say('MULTI', 'SUBSCRIBE c d', 'INCR n', 'EXEC');
    await b.say('PUBLISH d hi');
    await a.say('UNSUBSCRIBE c d', 'INCR n');
  },
  'CLIENT REPLY': async (a) => {
    await a.say('CLIENT REPLY OFF', 'INCR n', 'NO-SUCH', 'CLIENT REPLY SKIP', 'GET n', 'client reply on', 'GET n');
    await a.say('CLIENT REPLY SKIP', 'INCR n', 'INCR n', 'CLIENT REPLY SKIP', 'CLIENT REPLY SKIP', 'INCR n', 'INCR n');
    await a.say('CLIENT REPLY SKIP', 'CLIENT REPLY ON', 'CLIENT REPLY maybe', 'CLIENT REPLY OFF now', 'GET n');
    await a.say('CLIENT REPLY SKIP', 'MULTI', 'INCR n', 'EXEC', 'CLIENT REPLY SKIP', 'BLPOP none 0.01', 'GET n');
    await a.say('MULTI', 'CLIENT REPLY ON', 'EXEC', 'CLIENT REPLY OFF', 'RESET', 'CLIENT REPLY SKIP', 'RESET', 'GET n');
  },
  RESET: async (a) => {
    await a.say('SELECT 1', 'SET k v', 'CLIENT SETNAME me', 'MULTI', 'INCR n', 'RESET', 'EXEC', 'GET k');
    await a.say('SUBSCRIBE c', 'RESET', 'CLIENT GETNAME', 'HGETALL none');
  },
};

function subscribing(kind) {
  const [subscribe, unsubscribe] = [`${kind}SUBSCRIBE`, `${kind}UNSUBSCRIBE`];
  const publish = kind === 'S' ? 'SPUBLISH' : 'PUBLISH';
  return async (a, b) => {
    await a.say(subscribe, unsubscribe, `${unsubscribe} never`, `${subscribe} c d c`, `${subscribe} d`, [
      subscribe,
      '',
    ]);
    await b.say(`${publish} c hi`, [publish, '', ''], [publish, 'd', EVERY_BYTE]);
    await a.say('PING', 'INCR n', `${unsubscribe} c c never`, unsubscribe, unsubscribe, 'INCR n');
  };
}

const PROTOCOL_ERRORS = {
  'a count that is no number': '*x\r\n',
  'a count that is too high': '*99999999999\r\n',
  'an argument without its dollar': '*1\r\n+PING\r\n',
  'a negative length': '*1\r\n$-1\r\n',
  'a length with a leading zero': '*1\r\n$04\r\nPING\r\n',
  'a length that is too high': '*2\r\n$4\r\nECHO\r\n$999999999\r\n',
  'an open quote': 'ECHO "open\r\n',
  'an inline command that is too long': 'x'.repeat(64 * 1024 + 1),
};

/** These begin in RESP2. */
export const OTHERS = {
  'inline commands': async (a) => {
    await a.sayBytes('PING\r\nSET k v\nGET k\n\r\n\n  \t \r\n  ECHO \t spaced  \r\n');
    await a.sayBytes(String.raw`RPUSH l "a b" 'c d' "\x00\xff\n\"" 'it\'s' "" pre"fix" \n` + '\r\nLRANGE l 0 -1\r\n');
    await a.sayBytes(
      '"MULTI"\nINCR n\n"\\x45XEC"\nSUBSCRIBE "a b" \xff\nUNSUBSCRIBE "a b" "\\xff"\nECHO caf\xc3\xa9\n',
    );
    await a.sayBytes('client "reply" skip\nINCR n\nINCR n\nECHO a\rb\n\vPING\f\nINCR n\n');
  },
  'an inline command with a space of Unicode': (a) => a.sayBytes('\xc2\xa0\r\nSUBSCRIBE a \xe2\x80\x83\r\n'),
  'a command with the name of a subcommand': (a) => a.say('client|reply x off'),
  'empty requests': (a) => a.sayBytes(`*0\r\n${encode('INCR n')}*-1\r\n${encode('INCR n')}`),
  'an empty request after CLIENT REPLY SKIP': (a) => a.sayBytes('CLIENT REPLY SKIP\n\nINCR n\n'),
  'CLIENT REPLY with a wrong line end, or a zero byte': async (a, b) => {
    await a.end(`${encode('CLIENT REPLY SKIP').slice(0, -1)}?${encode('INCR n', 'INCR n')}`);
    await b.end(encode('CLIENT REPLY SKIP\0x', 'INCR n', 'INCR n'));
  },
  'a request that comes byte by byte': async (a) => {
    a.wire.socket.setNoDelay(true);
    for (const byte of `${encode('SET k v')}GET k\r\n`)
      await new Promise((done) => setTimeout(done, 1, a.wire.write(byte)));
    await a.say();
  },
  ...Object.fromEntries(
    Object.entries(PROTOCOL_ERRORS).map(([name, bytes]) => [
      `a protocol error: ${name}`,
      async (a, b) => {
        a.wire.write(encode('INCR n', 'GET n') + bytes);
        await a.closes();
        await b.say('GET n');
      },
    ]),
  ),
  'a protocol error after CLIENT REPLY': async (a, b, c) => {
    await a.end(`${encode('INCR n', 'CLIENT REPLY OFF', 'INCR n')}*x\r\n`);
    await b.end(`${encode('CLIENT REPLY SKIP', 'INCR n', 'INCR n')}*x\r\n`);
    await c.sayBytes(`${encode('CLIENT REPLY OFF')}*-1\r\n${encode('INCR n', 'CLIENT REPLY ON', 'GET n')}`);
  },
  QUIT: async (a, b, c) => {
    a.send('INCR n', 'QUIT', 'INCR n');
    await a.closes();
    b.send('MULTI', 'INCR n', 'QUIT');
    await b.closes();
    c.send('GET n', 'SUBSCRIBE c', 'QUIT');
    await c.closes();
  },
  'a client that closes its half': async (a, b, c, d) => {
    await a.end(`${encode('INCR n', 'GET n')}*2\r\n$4\r\nINCR\r\n`);
    await b.end();
    await c.end(encode('INCR n', 'BLPOP l 0'));
    await d.say('RPUSH l job', 'LLEN l', 'GET n');
  },
  'logging in': async (a) => {
    await a.say('ACL SETUSER guest reset on >word +get +ping +multi +exec ~*', 'AUTH guest wrong', 'AUTH guest word');
    await a.say('GET k', 'SET k v', 'CLIENT REPLY OFF', 'SUBSCRIBE c d', 'MULTI', 'SET k v', 'EXEC', 'HELLO 4');
    await a.say('RESET', 'ACL DELUSER guest');
  },
  'the types of RESP3': async (a) => {
    await hello(a, 3);
    const types = 'string integer double bignum null array set map attrib push verbatim true false'.split(' ');
    const commands = types.map((type) => `DEBUG PROTOCOL ${type}`);
    await a.say(...commands, 'MULTI', ...commands, 'EXEC', 'CLIENT REPLY SKIP', 'DEBUG PROTOCOL attrib', 'INCR n');
  },
  'client tracking': async (a, b, c) => {
    await Promise.all([hello(a, 3), hello(c, 3)]);
    await a.say('CLIENT TRACKING ON', 'MGET k own queued');
    await c.say('CLIENT TRACKING ON BCAST PREFIX k');
    await b.say('SET k 1');
    await c.hears('invalidate');
    await a.say('SET own 1', 'MULTI', 'SET queued 1', 'GET k', 'EXEC', 'INCR n');
    await b.say('FLUSHALL');
    await Promise.all([a.say(), c.say()]);
  },
  'client tracking with a second connection': async (a, b) => {
    const id = await idOf(b);
    await b.say('SUBSCRIBE __redis__:invalidate');
    await a.say(`CLIENT TRACKING ON REDIRECT ${id}`, 'GET k', 'SET k 1');
    await b.say();
  },
  MONITOR: async (a, b) => {
    await a.say('MONITOR');
    await b.say(['SET', 'seen', EVERY_BYTE], 'MULTI', 'GET seen', 'EXEC');
    await a.say('MONITOR', 'RESET', 'INCR n');
    // Each line begins with a time and an address, and the agent's commands are among them.
    a.wire.text = a.wire.text.replace(/^\+\d\S+ \[.*?\] (.*\r\n)/gm, (_, line) => (line.includes('seen') ? line : ''));
  },
  'REPLCONF ACK, which gets no reply': (a) => a.say('REPLCONF ACK 0', 'INCR n'),
  'a PSYNC that is refused': (a) => a.say('MULTI', 'PSYNC', 'EXEC', 'INCR n', 'SYNC now', 'INCR n'),
  'a huge pipeline that is written whole before any reply is read': (a) =>
    writeThenRead(a, encode('INCR n', ['ECHO', 'x'.repeat(1000)]).repeat(20_000)),
  'a huge pipeline of transactions': (a) => writeThenRead(a, encode('MULTI', 'INCR n', 'EXEC').repeat(10_000)),
};

async function writeThenRead(client, bytes) {
  const { socket } = client.wire;
  socket.pause();
  if (!socket.write(bytes, 'latin1')) await once(socket, 'drain');
  socket.resume();
  await client.say('GET n');
}

import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { MAX_HANDSHAKES } from '../../src/adapters/peers/peers.ts';
import { recordOf, reportOf, startPeer, startRelay } from './fixtures.ts';

/** `a` dials `b` through a relay. */
async function linked(changes = {}) {
  const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
  const relay = await startRelay(b);
  a.peers.follow(recordOf([a, relay], { timeoutMs: 60_000, ...changes }));
  await expect.poll(() => a.connected).toContain('b');
  return { a, b, relay };
}

async function delivers(from, to) {
  const mark = Math.random();
  const arrived = () => {
    from.peers.send(to.name, reportOf(from.name, { mark }));
    return to.reports.some((report) => report.mark === mark);
  };
  await expect.poll(arrived, { interval: 20 }).toBe(true);
}

function rawUpgrade(port, protocol = 'redis-autopilot/1') {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(
    `GET /peer HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: ${protocol}\r\nAutopilot-Nonce: 1\r\n\r\n`,
  );
  return socket;
}

describe('links', () => {
  test('one dial serves both ways, and unknown fields pass', async () => {
    const { a, b } = await linked();
    await delivers(a, b);
    await delivers(b, a);
  });

  test('reports stay in order when both sides dial at once', async () => {
    const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
    for (const { peers } of [a, b]) peers.follow(recordOf([a, b]));
    let priority = 0;
    const received = () => {
      for (let i = 0; i < 20; i++) a.peers.send('b', reportOf('a', { priority: priority++ }));
      return b.reports.length;
    };
    await expect.poll(received, { interval: 1 }).toBeGreaterThan(500);
    const order = b.reports.map((report) => report.priority);
    expect(order).toEqual(order.toSorted((x, y) => x - y));
  });

  test('follow a restart, and a change of address', async () => {
    const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
    a.peers.follow(recordOf([a, b]));
    await delivers(b, a);
    b.stop();
    const restarted = await startPeer('b', { port: b.port });
    await delivers(restarted, a);
    restarted.stop();
    const moved = await startPeer('b');
    a.peers.follow(recordOf([a, moved]));
    await delivers(a, moved);
  });

  test("a namesake takes no member's link, whether it gives its address or not", async () => {
    const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
    a.peers.follow(recordOf([a, b]));
    await delivers(b, a);
    for (const givesAddress of [true, false]) {
      const namesake = await startPeer('b', { givesAddress });
      namesake.peers.follow(recordOf([a, namesake]));
      const dials = () => {
        namesake.peers.send('a', reportOf('b', { mark: 'namesake' }));
        return namesake.connected.length;
      };
      await expect.poll(dials, { interval: 5 }).toBeGreaterThan(2);
    }
    await delivers(a, b);
    expect(a.reports.filter(({ mark }) => mark === 'namesake')).toEqual([]);
    expect(b.connected).toEqual(['a']);
  });

  test('an agent that hangs up after each handshake is dialled less and less often', async () => {
    const [a, b, namesake] = await Promise.all([startPeer('a'), startPeer('b'), startPeer('b')]);
    a.peers.follow(recordOf([a, b]));
    await delivers(b, a);
    const startedAtMs = performance.now();
    namesake.peers.follow(recordOf([a, namesake]));
    await expect.poll(() => namesake.connected.length, { interval: 5 }).toBeGreaterThanOrEqual(8);
    // Seven waits that double from 5 ms take 635 ms.
    expect(performance.now() - startedAtMs).toBeGreaterThan(600);
  });

  test('one that has fallen silent is replaced', async () => {
    const { a, b, relay } = await linked({ timeoutMs: 400 });
    const dials = () => relay.chunks.filter((chunk) => chunk.includes('GET /peer')).length;
    const before = dials();
    relay.silent = true;
    await expect.poll(dials).toBeGreaterThan(before);
    relay.silent = false;
    await delivers(a, b);
  });

  test('a name that has stopped resolving keeps its last address', async () => {
    let answers = 1;
    const lookUp = () => (answers-- > 0 ? Promise.resolve(['127.0.0.1']) : new Promise(() => {}));
    const [a, b] = await Promise.all([startPeer('a', { lookUp }), startPeer('b')]);
    a.peers.follow(recordOf([a, { ...b, host: 'b.test' }]));
    await delivers(a, b);
    b.stop();
    await expect.poll(() => answers).toBeLessThan(0);
    await delivers(a, await startPeer('b', { port: b.port }));
  });

  test.each([
    [['new', 'old'], ['old']],
    [['old'], ['new', 'old']],
  ])('secrets %j reach secrets %j', async (dialer, listener) => {
    const [a, b] = await Promise.all([startPeer('a', { secrets: dialer }), startPeer('b', { secrets: listener })]);
    a.peers.follow(recordOf([a, b]));
    await delivers(a, b);
  });
});

describe('what is refused', () => {
  test.each([
    ['b', { secrets: ['other'] }, 'another secret'],
    ['b', { group: 'other' }, 'another group'],
    ['c', {}, 'takes this member for b'],
  ])('%s with %j', async (name, options, warning) => {
    const [a, other] = await Promise.all([startPeer('a'), startPeer(name, options)]);
    a.peers.follow(recordOf([a, { name: 'b', port: other.port }]));
    await expect.poll(other.warned).toContain(warning);
    await expect.poll(a.warned).toContain('Cannot link to b');
    expect([...a.connected, ...other.connected]).toEqual([]);
  });

  const altered = (chunk) =>
    Buffer.from(chunk.toString('latin1').replace('"priority":100', '"priority":999'), 'latin1');
  test.each([
    ['an altered frame', (chunk) => [altered(chunk)], 0, 'forged'],
    ['a repeated frame', (chunk) => [chunk, chunk], 1, 'repeated'],
    ['an oversized frame', () => [Buffer.from([0, 0x20, 0, 0])], 0, 'more than 1048576 bytes'],
  ])('%s', async (_, alter, delivered, warning) => {
    const { a, b, relay } = await linked();
    relay.alter = (chunk) => (chunk.includes('"report"') ? alter(chunk) : [chunk]);
    a.peers.send('b', reportOf('a'));
    await expect.poll(b.warned).toContain(warning);
    expect(b.reports).toHaveLength(delivered);
  });

  test('a frame sent back to its sender', async () => {
    const { a, relay } = await linked();
    relay.alter = (chunk, sender) => (sender.write(chunk), []);
    a.peers.send('b', reportOf('a'));
    await expect.poll(a.warned).toContain('forged');
    expect(a.reports).toEqual([]);
  });

  test('a whole connection, played again', async () => {
    const { a, b, relay } = await linked();
    a.peers.send('b', reportOf('a'));
    await expect.poll(() => b.reports).toHaveLength(1);
    await once(connect(b.port, '127.0.0.1').end(Buffer.concat(relay.chunks)).resume(), 'close');
    await expect.poll(b.warned).toContain('Refused a peer');
    expect(b.reports).toHaveLength(1);
  });

  test.each([
    [reportOf('c'), 'in the name of c'],
    [reportOf('a', { stamp: 'none' }), 'malformed at "stamp"'],
    [reportOf('a', { format: 2 }), 'upgrade this agent'],
  ])('a bad report (%#)', async (report, warning) => {
    const { a, b } = await linked();
    a.peers.send('b', report);
    await expect.poll(b.warned).toContain(warning);
    expect(b.reports).toEqual([]);
  });

  test('another protocol version, and a large frame from a stranger', async () => {
    const b = await startPeer('b');
    expect(String(await once(rawUpgrade(b.port, 'redis-autopilot/2'), 'data'))).toContain('426');
    rawUpgrade(b.port).write(Buffer.from([0, 1, 0, 0]));
    await expect.poll(b.warned).toContain('more than 4096 bytes');
  });

  test('idle handshakes, to make room for a member', async () => {
    const [a, b] = await Promise.all([startPeer('a'), startPeer('b')]);
    const oldest = rawUpgrade(b.port);
    await once(oldest, 'data');
    await Promise.all(Array.from({ length: MAX_HANDSHAKES }, () => once(rawUpgrade(b.port), 'data')));
    await expect.poll(() => oldest.closed).toBe(true);
    a.peers.follow(recordOf([a, b]));
    await delivers(a, b);
  });
});

test('a survey gives the records of the group, past the dead, the silent, strangers and itself', async () => {
  const a = await startPeer('a', { lookUp: async () => ['127.0.0.1'] });
  const [b, blank, stranger] = await Promise.all([startPeer('b'), startPeer('c'), startPeer('d', { group: 'other' })]);
  const silent = Object.assign(await startRelay(b), { silent: true });
  for (const each of [a, b, stranger]) each.peers.follow(recordOf([each]));
  const ports = [a.port, b.port, blank.port, stranger.port, silent.port, await freePort()];
  expect(await a.peers.survey(ports.map((port) => ({ host: 'group.test', port })))).toEqual([recordOf([b])]);
});

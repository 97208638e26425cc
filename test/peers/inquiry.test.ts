import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { recordOf, startPeer } from './fixtures.ts';

const status = { name: 'b', record: { groupId: 'g' }, primary: null, members: [] };

/** A member that gives its status, and leaves handshakes to `onUpgrade`. */
async function startMember(onUpgrade) {
  const server = createServer((_, response) => response.end(JSON.stringify(status))).on('upgrade', onUpgrade);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return recordOf([{ name: 'b', port: server.address().port }]).members[0];
}

test.for([
  ['accepted', 'the member has the same one', (peers) => peers.same.accept.bind(peers.same)],
  ['refused', 'the member has another', (peers) => peers.other.accept.bind(peers.other)],
  ['unknown', 'the handshake gets no answer', () => (_, socket) => socket.resume()],
  ['unknown', 'the connection breaks before the handshake', () => (_, socket) => socket.resetAndDestroy()],
])('a secret is %s if %s', async ([secret, , handshakeOf]) => {
  const [a, same, other] = [await startPeer('a'), await startPeer('b'), await startPeer('b', { secrets: ['other'] })];
  const member = await startMember(handshakeOf({ same: same.peers, other: other.peers }));
  expect(await a.peers.inquire({ member, groupId: 'g', timeoutMs: 3000 })).toMatchObject({ kind: 'member', secret });
});

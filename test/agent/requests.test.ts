import { expect, onTestFinished, test } from 'vitest';
import { requestMove, setPaused } from '../../src/client/requests.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { recordOf } from '../peers/fixtures.ts';
import { tempDir } from '../redis/bare-redis.ts';

const SWITCHOVER = { kind: 'switchover', to: 'b' };
const never = new AbortController().signal;

async function founded(changes = {}) {
  const store = await openStore({ store: `file://${tempDir()}`, group: 'redis' });
  onTestFinished(() => store.close());
  const members = ['a', 'b'].map((name) => ({ name, port: 8008 }));
  const record = recordOf(members, { later: 'field', ...changes });
  await store.compareAndSet(record, null);
  const read = async () => (await store.read()).record;
  const pending = () => expect.poll(async () => (await read()).request).not.toBeNull();
  const answer = async (outcome) => {
    await pending();
    const { record: asked, version } = await store.read();
    const changed = { revision: asked.revision + 1, request: null, outcome: { id: asked.request.id, ...outcome } };
    await store.compareAndSet({ ...asked, ...changed }, version);
  };
  return { store, record, read, pending, answer };
}

test('a pause changes nothing else, and is written once by many', async () => {
  const { store, record, read } = await founded();
  const changed = await Promise.all([1, 2, 3].map(() => setPaused(store, true)));
  expect(changed.filter(Boolean)).toHaveLength(1);
  expect(await read()).toEqual({ ...record, paused: true, revision: 2 });
});

test('a move ends with its own outcome', async () => {
  const { store, answer } = await founded({ outcome: { id: 'older', ok: false, reason: 'Stale.' } });
  const [move] = await Promise.all([requestMove(store, SWITCHOVER, never), answer({ ok: true, reason: 'Done.' })]);
  expect(move.reason).toBe('Done.');
  const refused = expect(requestMove(store, SWITCHOVER, never)).rejects.toThrow('did not happen: b is behind.');
  await Promise.all([refused, answer({ ok: false, reason: 'b is behind' })]);
});

test('a second request is refused, and an aborted one is withdrawn', async () => {
  const { store, record, read, pending } = await founded();
  const giveUp = new AbortController();
  const first = requestMove(store, SWITCHOVER, giveUp.signal);
  await pending();
  await expect(requestMove(store, SWITCHOVER, never)).rejects.toThrow('pending already');
  giveUp.abort();
  await expect(first).rejects.toThrow('withdrawn');
  expect(await read()).toEqual({ ...record, revision: 3 });
});

test('an unknown name is refused without a write', async () => {
  const { store, record, read } = await founded();
  await expect(requestMove(store, { kind: 'failover', to: 'z' }, never)).rejects.toThrow('no member named "z"');
  expect(await read()).toEqual(record);
});

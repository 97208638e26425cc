import { expect, onTestFinished, test } from 'vitest';
import { rollGroup } from '../../src/client/rolling-restart.ts';
import { FileStore } from '../../src/adapters/store/file/store.ts';
import { recordAt } from '../store/support.ts';
import { refusal, scratchDir } from '../support/scratch.ts';

test('a restart that is interrupted after the last replica asks for no switchover', async () => {
  const store = new FileStore(scratchDir(), 'orders');
  onTestFinished(() => store.close());
  await store.compareAndSet(recordAt(1), null);
  const ctrlC = new AbortController();
  const bringBack = async () => {
    const { version } = await store.read();
    await store.compareAndSet(recordAt(10, { roster: [{ name: 'b', runId: 'new', standing: 'voter' }] }), version);
  };
  const say = (line) => (line === 'Restarting b.' ? bringBack() : ctrlC.abort());

  expect(await refusal(() => rollGroup(store, { deadline: () => ctrlC.signal, say }))).toContain(
    'before the switchover',
  );
  expect((await store.read()).record.revision).toBe(10);
});

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { updateRecord } from '../client/record.ts';
import { withStore } from '../client/store.ts';
import { UserError } from '../base/errors.ts';
import type { GroupRecord } from '../core/model/record.ts';
import { forked } from '../core/model/transitions.ts';
import { getStatus } from '../adapters/http/get.ts';
import type { Settings } from '../config/schema.ts';
import type { Store } from '../adapters/store/store.ts';

/** Makes a copy of a group independent of its original. `force` skips the check that the store is the copy's. */
export async function fork(settings: Settings, force: boolean): Promise<void> {
  await withStore(settings, async (store) => {
    const id = randomUUID();
    if (!force) await checkIsCopy(store, id);
    await updateRecord(store, (record) => forked(record, id));
    console.log(`The group in ${store.description} is on its own now. Its members join it anew, and elect a primary.`);
  });
}

/** Writes a mark into the record. A listed member that then reports the mark shows the store to be the original's. */
async function checkIsCopy(store: Store, id: string): Promise<void> {
  const marked = await updateRecord(store, () => ({ forkCheck: id }));
  await sleep(marked.timeoutMs);
  const asked = marked.members.map(({ host, httpPort }) => getStatus({ host, port: httpPort }));
  const members = (await Promise.all(asked)).filter((status) => status?.record?.groupId === marked.groupId);
  await updateRecord(store, () => ({ forkCheck: undefined }));
  const user = members.find((status) => Reflect.get(status?.record as GroupRecord, 'forkCheck') === id);
  if (user) {
    throw new UserError(
      `Nothing was done: ${user.name} is a live member of the group in ${store.description}.`,
      "Give this command the copy's store. If it is a copy that serves already, add --force.",
    );
  }
  if (members.length > 0) return;
  throw new UserError(
    `Nothing was done: no member in ${store.description} answers, so nothing shows that it is a copy.`,
    "Run this beside one of the copy's agents, or add --force.",
  );
}

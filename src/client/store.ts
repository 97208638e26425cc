import { UserError } from '../base/errors.ts';
import type { Settings } from '../config/schema.ts';
import { openStore } from '../adapters/store/open.ts';
import type { Store } from '../adapters/store/store.ts';

export async function storeOf({ store, group, namespace }: Settings): Promise<Store> {
  if (store !== undefined) return openStore({ store, group, namespace });
  throw new UserError(
    'No store is set.',
    'Set --store or AUTOPILOT_STORE to kubernetes, consul://host:port or file:///dir.',
  );
}

export async function withStore<T>(settings: Settings, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await storeOf(settings);
  try {
    return await use(store);
  } finally {
    store.close();
  }
}

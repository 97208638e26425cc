import { UserError } from '../base/errors.ts';
import { isSecretFromFile } from '../config/merge.ts';
import type { Settings } from '../config/schema.ts';
import type { EtcdSettings } from '../config/sections/etcd.ts';
import { STORE_FORMS } from '../config/store-kind.ts';
import { openStore } from '../adapters/store/open.ts';
import type { Store } from '../adapters/store/store.ts';

export async function storeOf(settings: Settings): Promise<Store> {
  const { store, group, namespace } = settings;
  if (store !== undefined) return openStore({ store, group, namespace, etcd: etcdSettingsOf(settings) });
  throw new UserError('No store is set.', `Set --store or AUTOPILOT_STORE to ${STORE_FORMS}.`);
}

export async function withStore<T>(settings: Settings, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await storeOf(settings);
  try {
    return await use(store);
  } finally {
    store.close();
  }
}

/** The password's file is left out if a variable has won over it. */
export function etcdSettingsOf(settings: Settings): EtcdSettings {
  return isSecretFromFile(settings, 'etcdPassword') ? settings : { ...settings, etcdPasswordFile: undefined };
}

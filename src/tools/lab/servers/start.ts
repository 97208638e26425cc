import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { startConsul } from './consul.ts';
import { startFile } from './file.ts';
import { startKubernetes } from './kubernetes.ts';
import type { ServerOptions, StoreKind, StoreServer } from './server.ts';

const STARTERS = { file: startFile, consul: startConsul, kubernetes: startKubernetes };

/** Resolves once an agent can use the store. No process that it starts outlives this one. */
export async function startStoreServer(kind: StoreKind, options: ServerOptions): Promise<StoreServer> {
  const dir = resolve(options.dir, kind);
  await mkdir(dir, { recursive: true, mode: 0o700 });
  return STARTERS[kind]({ ...options, dir });
}

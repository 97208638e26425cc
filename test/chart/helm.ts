// Helm and kubectl against the run's API server, which has no nodes and no controllers.
import { join } from 'node:path';
import { helmIn, outputOf } from '../support/commands.ts';
import { findProgram } from '../support/programs.ts';
import { scratchDir } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { openCluster } from '../operator/cluster.ts';
import { CHART } from './render.ts';

/** A namespace of its own, as `openCluster` gives it, with the two commands. */
export async function helmNamespace(namespace, helmVersion?) {
  const store = await sharedStore('kubernetes');
  const cluster = await openCluster(store, namespace);
  const kubectlProgram = await findProgram('kubectl');
  const PATH = `${join(kubectlProgram, '..')}:${process.env.PATH}`;
  const env = { PATH, HOME: scratchDir(), ...(await store.adminEnv()) };
  const helmWith = await helmIn(namespace, env, helmVersion);
  const helm = (args, values = {}) => helmWith(args, values);
  return {
    ...cluster,
    helm,
    kubectl: (args, input?) => outputOf(kubectlProgram, ['-n', namespace, ...args], env, input),
    uninstall: () => helmWith(['uninstall', 'cache']),
    shell: (command) => outputOf('sh', ['-ec', command], env),
    /** Installs or upgrades the release `cache`, and gives the notes. */
    deploy: (values = {}, chart = CHART, ...flags) => helm(['upgrade', '--install', 'cache', chart, ...flags], values),
  };
}

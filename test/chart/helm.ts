// Helm and kubectl against the run's API server, which has no nodes and no controllers.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { findProgram } from '../support/programs.ts';
import { scratchDir } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { openCluster } from '../operator/cluster.ts';
import { CHART } from './render.ts';

/** A namespace of its own, as `openCluster` gives it, with the two commands. */
export async function helmNamespace(namespace, helmVersion?) {
  const store = await sharedStore('kubernetes');
  const cluster = await openCluster(store, namespace);
  const [helmProgram, kubectlProgram] = await Promise.all([findProgram('helm', helmVersion), findProgram('kubectl')]);
  const PATH = `${join(kubectlProgram, '..')}:${process.env.PATH}`;
  const env = { PATH, HOME: scratchDir(), ...(await store.adminEnv()) };
  const run = (program, args, input = '') =>
    new Promise((resolve, reject) => {
      const child = execFile(program, args, { env }, (error, stdout) => (error ? reject(error) : resolve(stdout)));
      child.stdin.on('error', () => {}).end(input);
    });
  const helm = (args, values = {}) => run(helmProgram, ['-n', namespace, ...args, '-f', '-'], JSON.stringify(values));
  return {
    ...cluster,
    helm,
    kubectl: (args, input?) => run(kubectlProgram, ['-n', namespace, ...args], input),
    uninstall: () => run(helmProgram, ['-n', namespace, 'uninstall', 'cache']),
    shell: (command) => run('sh', ['-ec', command]),
    /** Installs or upgrades the release `cache`, and gives the notes. */
    deploy: (values = {}, chart = CHART, ...flags) => helm(['upgrade', '--install', 'cache', chart, ...flags], values),
  };
}

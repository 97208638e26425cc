import type { Command } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import type { OperatorFlags } from '../operator/options.ts';
import { dnsLabel, integer, matching } from '../config/kinds.ts';
import { option } from './options.ts';

const image = matching('image', /^\w[\w.:/@[\]-]{0,511}$/, "an image's reference, such as redis-autopilot:local");

export function registerOperator(program: Command): void {
  const operator = program.command('operator').description('Keep the groups that RedisGroups on Kubernetes declare');
  const command = (name: string, namespaceHelp: string, imageHelp: string): Command =>
    operator
      .command(name)
      .addOption(option('-n, --namespace <name>', `${namespaceHelp} (default: the context's)`, dnsLabel))
      .option('-A, --all-namespaces', 'look after every namespace')
      .addOption(option('--image <reference>', imageHelp, image, packageJson.config.image));

  command('manifests', 'the namespace to install it in', 'the image of the operator, and of new groups that name none')
    .description('Print the installation, for kubectl apply')
    .action(async (flags: OperatorFlags) => {
      process.stdout.write((await import('../operator/manifests.ts')).manifests(flags));
    });

  command('run', 'the namespace to look after', "the agent's image for new groups that name none")
    .description('Run the operator, in a pod or with KUBECONFIG')
    .addOption(option('--health-port <port>', 'serve /livez and /readyz here', integer(1, 65535)))
    .action(async (flags: OperatorFlags) => (await import('../operator/run.ts')).runOperator(flags));
}

/** Rejects Redis configuration under which the agent could not keep its promises. */
import { UserError } from '../../base/errors.ts';
import { lastOf, type Directive } from './user-conf.ts';

const NEEDED_COMMANDS = [
  'ACL',
  'AUTH',
  'BGSAVE',
  'CLIENT',
  'CONFIG',
  'INFO',
  'PERSIST',
  'PING',
  'PSYNC',
  'REPLCONF',
  'REPLICAOF',
];

const REFUSED: readonly { name: string; when: RegExp; because: string }[] = [
  { name: 'replicaof', when: /^(?!no one$)/i, because: 'the agent decides which Redis follows which' },
  { name: 'cluster-enabled', when: /^yes$/i, because: 'Redis Cluster does its own failover' },
  { name: 'sentinel', when: /^/, because: "the agent takes Sentinel's place" },
  { name: 'replica-read-only', when: /^no$/i, because: 'a replica or a parked Redis would take writes and lose them' },
];

const NEED_TLS = { port: /^0$/, 'tls-replication': /^yes$/i };

export function rejectUnsupported(directives: readonly Directive[], hasTls: boolean): void {
  for (const [name, when] of hasTls ? [] : Object.entries(NEED_TLS)) {
    const directive = lastOf(directives, name);
    if (directive && when.test(directive.args.join(' '))) {
      throw new UserError(
        `The ${name} setting in ${directive.where} cannot be used: the agent has TLS off, and needs a plain TCP port.`,
        'Remove it, or give the agent the certificate with --tls-dir, or --tls-cert-file, --tls-key-file and --tls-ca-file.',
      );
    }
  }
  for (const { name, when, because } of REFUSED) {
    const directive = lastOf(directives, name);
    if (directive && when.test(directive.args.join(' '))) {
      throw new UserError(`The ${name} setting in ${directive.where} cannot be used: ${because}.`, 'Remove it.');
    }
  }
  for (const { name, args, where } of directives) {
    const command = args[0]?.toUpperCase() ?? '';
    if (name === 'rename-command' && NEEDED_COMMANDS.includes(command)) {
      throw new UserError(
        `${where} renames ${command}, which the agent needs.`,
        'Remove it. To keep the command from applications, give them an ACL user without it.',
      );
    }
  }
}

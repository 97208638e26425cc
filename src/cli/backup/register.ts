import type { Command } from 'commander';
import type { RestoreFlags } from './restore.ts';
import { addSettingFlags, type Flags } from '../../config/flags.ts';
import { settingsOf } from '../options.ts';

const BUCKET_KEYS = ['group', 'backupUrl', 'backupEndpoint'];
const GROUP_KEYS = [...BUCKET_KEYS, 'store', 'namespace'];
const SERVER_OPTION = ['--redis-server <path>', 'the program that runs the scratch Redis', 'redis-server'] as const;

export function registerBackup(program: Command): void {
  const backup = program.command('backup').description('Take, list and verify backups');
  const commands = () => import('./backup.ts');

  addSettingFlags(backup.command('now'), [...GROUP_KEYS, 'redisPasswordFile', 'backupKeep', 'backupMaxAge'])
    .description('Take a snapshot, and print its id')
    .action(async (flags: Flags) => (await commands()).backupNow(settingsOf(flags)));

  addSettingFlags(backup.command('list'), BUCKET_KEYS)
    .description('Show what can be restored, oldest first')
    .option('--json', 'print JSON')
    .action(async (flags: Flags) => (await commands()).listBackups(settingsOf(flags), flags.json === true));

  addSettingFlags(backup.command('verify'), BUCKET_KEYS)
    .description('Check a backup, and load it into a scratch Redis')
    .argument('[id]', 'which backup (default: the newest)')
    .option(...SERVER_OPTION)
    .action(async (id: string | undefined, flags: Flags & { redisServer: string }) =>
      (await commands()).verifyBackup(settingsOf(flags), id, flags.redisServer),
    );

  backup
    .command('worker', { hidden: true })
    .action(async () => (await import('../../features/backup/worker.ts')).runWorker());

  addSettingFlags(program.command('restore'), GROUP_KEYS)
    .description("Replace the group's data with a backup, or write one to a file")
    .option('--at <time>', 'the last state before this time, such as 2026-03-01T14:05:00Z or "10m ago"')
    .option('--from <id>', 'this backup')
    .option('--to <file>', 'write a plain RDB, and leave the group alone')
    .option('-y, --yes', 'do not ask for confirmation')
    .option(...SERVER_OPTION)
    .action(async (flags: Flags & RestoreFlags) => (await import('./restore.ts')).restore(settingsOf(flags), flags));
}

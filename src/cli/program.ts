/** The command line. Each command imports its own code when it runs, so that `health` starts fast. */
import { Command, CommanderError } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { describeError, errorCode, UserError } from '../base/errors.ts';
import { addSettingFlags, type Flags } from '../config/flags.ts';
import { registerBackup } from './backup/register.ts';
import { registerChaos } from './chaos.ts';
import { registerDoctor } from './doctor.ts';
import { registerDemo } from './demo.ts';
import { registerOperations } from './operations.ts';
import { registerOperator } from './operator.ts';
import {
  givenSettingsOf,
  settingsOf,
  viewerSettingsOf,
  STORE_KEYS,
  timeoutOption,
  type TimedFlags,
} from './options.ts';
import { registerPromote } from './promote.ts';
import { registerProxy } from './proxy.ts';

const LOCAL_KEYS = ['bind', 'httpPort'];
const EXIT_USAGE = 2;

type MoveFlags = TimedFlags & { to?: string };

export async function main(argv: readonly string[]): Promise<void> {
  // A closed pipe, as in `status | head`, ends a command quietly. An agent runs on: its log adds a second listener.
  process.stdout.on('error', (error) => {
    if (errorCode(error) === 'EPIPE' && process.stdout.listenerCount('error') === 1) process.exit();
  });
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE;
      return;
    }
    console.error(error instanceof UserError ? `${error.message}\n${error.remedy}` : describeError(error));
    process.exitCode = 1;
  }
}

function createProgram(): Command {
  const program = new Command('redis-autopilot')
    .description('Keeps exactly one primary in a group of Redis servers.')
    .version(packageJson.version)
    .showHelpAfterError('Add --help for usage.')
    .exitOverride();
  registerMemberCommands(program);
  registerProxy(program);
  registerViews(program);
  registerRequests(program);
  registerPromote(program);
  registerOperations(program);
  registerDoctor(program);
  registerBackup(program);
  registerOperator(program);
  registerDemo(program);
  registerChaos(program);
  return program;
}

function registerMemberCommands(program: Command): void {
  addSettingFlags(program.command('run'))
    .description('Run the agent: it supervises the Redis given after --, or manages one that runs beside it')
    .usage('[options] [-- redis-server [conf] [args]]')
    .argument('[command...]', 'how to start Redis')
    .action(async (command: string[], flags: Flags) =>
      (await import('../agent/run.ts')).run(() => givenSettingsOf(flags), command),
    );

  addSettingFlags(program.command('prestart'))
    .description("Prepare the configuration and data of a sidecar's Redis")
    .usage('[options] [-- redis-server [conf] [args]]')
    .argument('[command...]', 'how Redis would be started without the agent')
    .action(async (command: string[], flags: Flags) => {
      const settings = givenSettingsOf(flags);
      await (await import('./prestart.ts')).runPrestart(settings, command);
    });

  addSettingFlags(program.command('health'), LOCAL_KEYS)
    .description('Exit 0 if this member is ready')
    .option('--live', 'ask only whether the agent is alive')
    .action(async (flags: Flags) => (await import('./health.ts')).health(flags));
}

function registerViews(program: Command): void {
  addSettingFlags(program.command('status'), [...STORE_KEYS, ...LOCAL_KEYS])
    .description('Show the group, and the reason for anything amiss')
    .option('--json', 'print JSON')
    .option('--watch', 'keep showing changes until Ctrl-C')
    .action(async (flags: Flags & { json?: boolean; watch?: boolean }) =>
      (await import('./status.ts')).status(viewerSettingsOf(flags), flags),
    );

  addSettingFlags(program.command('history'), STORE_KEYS)
    .description('Show the last changes of primary')
    .option('--json', 'print JSON')
    .action(async (flags: Flags) =>
      (await import('./history.ts')).history(viewerSettingsOf(flags), flags.json === true),
    );
}

function registerRequests(program: Command): void {
  const move = (kind: 'switchover' | 'failover') => async (flags: MoveFlags) =>
    (await import('./move.ts')).move(settingsOf(flags), { kind, to: flags.to ?? null }, flags.timeout);
  const pause = (paused: boolean) => async (flags: Flags) =>
    (await import('./move.ts')).pause(settingsOf(flags), paused);

  addSettingFlags(program.command('switchover'), STORE_KEYS)
    .description('Move the primary, losing no write')
    .option('--to <name>', 'the new primary (default: the best replica)')
    .addOption(timeoutOption('withdraw the request after this long', '1m'))
    .action(move('switchover'));

  addSettingFlags(program.command('failover'), STORE_KEYS)
    .description('Make a member the primary even if that loses writes')
    .requiredOption('--force', 'accept that writes may be lost; make sure that the old primary is down')
    .requiredOption('--to <name>', 'the new primary')
    .addOption(timeoutOption('withdraw the request after this long', '1m'))
    .action(move('failover'));

  addSettingFlags(program.command('fork'), STORE_KEYS)
    .description('Let a copy of a group, with a store of its own, live apart from the original')
    .option('--force', "do not check that the store is a copy's")
    .action(async (flags: Flags) => (await import('./fork.ts')).fork(settingsOf(flags), flags.force === true));

  addSettingFlags(program.command('pause'), STORE_KEYS)
    .description('Stop automatic failover, for work by hand')
    .action(pause(true));
  addSettingFlags(program.command('resume'), STORE_KEYS).description('End a pause').action(pause(false));
}

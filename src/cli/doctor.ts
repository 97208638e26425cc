import type { Command } from 'commander';
import { addSettingFlags, type Flags } from '../config/flags.ts';
import { settingsOf } from './options.ts';

export function registerDoctor(program: Command): void {
  addSettingFlags(program.command('doctor'), ['store', 'group', 'namespace', 'dataDir'])
    .description('Check the store, the members, Redis and the data directory, and say how to mend them')
    .option('--json', 'print JSON')
    .action(async (flags: Flags) => {
      const { runChecks, formatReport } = await import('../tools/doctor/doctor.ts');
      const report = await runChecks(() => settingsOf(flags));
      console.log(flags.json ? JSON.stringify(report, null, 2) : formatReport(report));
      if (!report.ok) process.exitCode = 1;
    });
}

import type { Command } from 'commander';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('Start three members and a proxy on this machine, kill the primary, and watch the group heal')
    .option('--keep', 'leave the group running until Ctrl-C, and print how to connect')
    .action(async (flags: { keep?: boolean }) => {
      const { runDemo } = await import('../tools/demo/demo.ts');
      await runDemo({ keep: flags.keep ?? false });
    });
}

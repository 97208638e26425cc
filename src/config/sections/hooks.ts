import { commandKind, type CommandLine } from '../commands.ts';
import { duration, integer } from '../kinds.ts';
import { setting, type Setting, type Values } from '../setting.ts';

export interface Hook {
  readonly command: CommandLine;
  readonly timeoutMs: number;
}

export interface HealthHook extends Hook {
  readonly intervalMs: number;
  /** This many failures in a row make the member unfit. */
  readonly failures: number;
}

export function timeout(fallback: string): Setting<number> {
  return setting('timeout', duration(), 'A run that takes longer is killed.', { default: fallback });
}

function hook(name: string, timeoutText: string, help: string): Setting<Hook | undefined> {
  const flag = `hook-${name.replace(/(?=[A-Z])/g, '-').toLowerCase()}`;
  return setting(`hooks.${name}`, commandKind({ timeoutMs: timeout(timeoutText) }), help, { flag, live: true });
}

const health = commandKind({
  timeoutMs: timeout('5s'),
  intervalMs: setting('interval', duration(10), 'The wait between runs.', { default: '5s' }),
  failures: setting('failures', integer(1, 1000), 'Failures in a row after which the member is not ready.', {
    default: '3',
  }),
});

export const hookSettings = {
  preStart: hook('preStart', '5m', 'Runs before Redis starts. A failure stops the start.'),
  postStart: hook('postStart', '1m', 'Runs when Redis has started and loaded its data.'),
  health: setting('hooks.health', health, 'Runs at intervals. While it fails, the member is not ready.', {
    flag: 'hook-health',
    live: true,
  }),
  onChange: hook('onChange', '30s', "Runs when this member's role, whether it takes writes, or the primary changes."),
  preStop: hook('preStop', '5s', 'Runs when the member is told to stop, before it hands over.'),
  postStop: hook('postStop', '5s', 'Runs last, when the member has stopped.'),
};

export type HookSettings = Values<typeof hookSettings>;

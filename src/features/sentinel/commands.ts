/** Every command of the port. */
import type { FeatureContext } from '../feature.ts';
import { aclCommand } from './acl.ts';
import { catalogOf, type Catalog } from './catalog.ts';
import { clientCommand } from './client-commands.ts';
import { commandCommand } from './command-info.ts';
import type { Doubt } from './doubt.ts';
import { groupCommands } from './group-commands.ts';
import { REFUSED } from './refusals.ts';
import { sessionCommands } from './session-commands.ts';
import type { Commands, Connections } from './session.ts';

export function allCommands(
  context: FeatureContext,
  doubt: Doubt,
  connections: Connections,
  passwords: () => readonly string[],
): Commands {
  const hasPassword = (): boolean => passwords().length > 0;
  const commands: Commands = {
    ...sessionCommands(passwords),
    ...groupCommands(context, doubt, connections),
    client: clientCommand(connections, hasPassword),
    acl: aclCommand(() => catalog, hasPassword),
    command: commandCommand(() => catalog),
    shutdown: REFUSED.shutdown,
  };
  const catalog: Catalog = catalogOf(commands);
  return commands;
}

/** CLIENT and its subcommands. */
import { killClients } from './client-kill.ts';
import { describeClient, listClients } from './client-list.ts';
import { truncate, containerCommand } from './dispatch.ts';
import { REFUSED } from './refusals.ts';
import { error, NOT_AN_INTEGER, OK, SYNTAX_ERROR, text, type SentinelReply } from './reply.ts';
import { asInteger } from './request.ts';
import { command, type SentinelCommand, type PortConnections, type ClientSession } from './session.ts';
import { trackingCommands } from './tracking.ts';

const MAX_NAME_BYTES = 256;
const SPECIAL = /[^!-~]/;

export function clientCommand(connections: PortConnections, hasPassword: () => boolean): SentinelCommand {
  return containerCommand('client', {
    id: command(0, 0, (_args, { id }) => id),
    getname: command(0, 0, (_args, { name }) => name),
    setname: command(1, 1, ([name = ''], session) => setName(name, session) ?? OK),
    setinfo: command(2, 2, setLibrary),
    info: command(0, 0, (_args, session) => text(describeClient(session, performance.now()))),
    list: command(0, Infinity, (args) => listClients(args, connections)),
    kill: command(1, Infinity, (args, session) => killClients(args, session, connections, hasPassword())),
    reply: command(1, 1, setReplies),
    'no-evict': command(1, 1, ([choice = ''], session) => {
      if (!/^(on|off)$/i.test(choice)) return SYNTAX_ERROR;
      session.noEvict = /^on$/i.test(choice);
      return OK;
    }),
    // No client of this port is ever blocked or paused.
    unblock: command(1, Infinity, ([id = '', reason = 'timeout']) => {
      if (!/^(timeout|error)$/i.test(reason)) return error('ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR');
      return asInteger(id) === null ? NOT_AN_INTEGER : 0;
    }),
    unpause: command(0, 0, () => OK),
    ...trackingCommands(connections),
    ...REFUSED.client,
  });
}

/** Gives an error reply if the name is invalid, and null once the name is set. */
export function setName(name: string, session: ClientSession): SentinelReply | null {
  if (SPECIAL.test(name)) return error('ERR Client names cannot contain spaces, newlines or special characters.');
  session.name = name.slice(0, MAX_NAME_BYTES) || null;
  return null;
}

function setLibrary([what = '', value = '']: readonly string[], { library }: ClientSession): SentinelReply {
  if (!/^lib-(name|ver)$/i.test(what)) return error(`ERR Unrecognized option '${truncate(what)}'`);
  if (SPECIAL.test(value)) return error(`ERR ${what} cannot contain spaces, newlines or special characters.`);
  library[/name$/i.test(what) ? 'name' : 'version'] = value.slice(0, MAX_NAME_BYTES);
  return OK;
}

function setReplies([choice = '']: readonly string[], session: ClientSession): SentinelReply {
  if (/^on$/i.test(choice)) session.repliesToSkip = 0;
  else if (/^off$/i.test(choice)) session.repliesToSkip = Infinity;
  // SKIP drops its own reply and the next.
  else if (/^skip$/i.test(choice)) session.repliesToSkip = Math.max(session.repliesToSkip, 2);
  else return SYNTAX_ERROR;
  return OK;
}

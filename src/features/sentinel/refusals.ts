/** The commands that would configure or stop a Sentinel, or take part in its elections. Each says what to do instead. */
import { error, type SentinelReply } from './reply.ts';
import { command, type SentinelCommand } from './session.ts';

const SETTINGS = "Change the agent's settings instead.";
const MEMBERS = 'An agent serves its own group, and finds the members by itself.';
const USERS = "The port has one user, whose password comes from the agent's settings.";
const VOTES = 'A Sentinel cannot vote with the agents.';

function refusal(remedy: string): SentinelReply {
  return error(`ERR redis-autopilot does not take this command. ${remedy}`);
}

function refused(least: number, most: number, remedy: string): SentinelCommand {
  return command(least, most, () => refusal(remedy));
}

export const CONFIG_SET_REFUSAL = refusal(SETTINGS);

export const REFUSED = {
  shutdown: refused(0, Infinity, 'Stop the agent with SIGTERM.'),
  client: { pause: refused(1, Infinity, 'It would keep other clients from finding the primary.') },
  acl: {
    setuser: refused(1, Infinity, USERS),
    deluser: refused(1, Infinity, USERS),
    load: refused(0, 0, USERS),
    save: refused(0, 0, USERS),
  },
  sentinel: {
    monitor: refused(4, 4, MEMBERS),
    remove: refused(1, 1, MEMBERS),
    reset: refused(1, 1, MEMBERS),
    set: refused(3, Infinity, SETTINGS),
    debug: refused(0, Infinity, SETTINGS),
    flushconfig: refused(0, 0, SETTINGS),
    'simulate-failure': refused(1, Infinity, 'Try a failover with: redis-autopilot switchover'),
    'is-master-down-by-addr': refused(4, 4, VOTES),
    'is-primary-down-by-addr': refused(4, 4, VOTES),
  },
} as const;

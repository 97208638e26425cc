/** An upgrade changes the agent's process id. Whatever has started the agent must follow that, or not mind it. */
import { readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { describeError, UserError } from '../../base/errors.ts';

/** Programs that take the exit of their child for the end of the service, by the name that Linux gives their process. */
const SUPERVISORS = ['runsv', 's6-supervise', 'supervise', 'supervise-daemo', 'supervisord', 'nomad'];

/** Programs that end their container with their child. They need not be process 1, as in a pod that shares its ids. */
const CONTAINER_INITS = ['tini', 'dumb-init', 'docker-init', 'podman-init', 'catatonit'];

/** Process 1 of a whole system, which may itself be in a container. Every process that loses its parent passes to it. */
const SYSTEM_INITS = ['systemd', 'init'];

/** The kernel gives its first namespace of process ids this number. */
const HOST_NAMESPACE = 'pid:[4026531836]';

/** What is known of this process and its parent. Outside Linux, the texts are empty. */
export interface ProcessSurroundings {
  readonly pid: number;
  readonly parentPid: number;
  readonly parentName: string;
  /** The name of process 1. */
  readonly initName: string;
  readonly pidNamespace: string;
  readonly cgroups: string;
  readonly env: NodeJS.ProcessEnv;
}

function orEmpty(read: () => string): string {
  try {
    return read().trim();
  } catch {
    return '';
  }
}

function ownSurroundings(): ProcessSurroundings {
  return {
    pid: process.pid,
    parentPid: process.ppid,
    parentName: orEmpty(() => readFileSync(`/proc/${process.ppid}/comm`, 'utf8')),
    initName: orEmpty(() => readFileSync('/proc/1/comm', 'utf8')),
    pidNamespace: orEmpty(() => readlinkSync('/proc/self/ns/pid')),
    cgroups: orEmpty(() => readFileSync('/proc/self/cgroup', 'utf8')),
    env: process.env,
  };
}

/** Throws if the exit of this process would end Redis and the new agent, or have a second agent started. */
export function checkMayExit(surroundings = ownSurroundings()): void {
  const { pid, parentPid, parentName, initName, pidNamespace, cgroups, env } = surroundings;
  const isInContainer = pidNamespace !== '' && pidNamespace !== HOST_NAMESPACE && !SYSTEM_INITS.includes(initName);
  // Any script or launcher above the agent may end the container with it. Only a PIDFILE says that someone follows it.
  const isFollowed = parentPid > 1 && Boolean(env.PIDFILE);
  if (pid === 1 || CONTAINER_INITS.includes(parentName) || (isInContainer && !isFollowed)) {
    throw new UserError(
      'This agent runs in a container, which may end with it.',
      'Replace the container instead: a primary hands over first. In sidecar mode, Redis runs on through that.',
    );
  }
  if (SUPERVISORS.includes(parentName)) {
    throw new UserError(
      `This agent runs under ${parentName}, which would not follow it to a new process.`,
      'Restart the agent instead: a primary hands over first.',
    );
  }
  if (env.INVOCATION_ID && /\.service$/m.test(cgroups) && !env.PIDFILE) {
    throw new UserError(
      "This agent's systemd unit has no PIDFile, so systemd would end Redis with it.",
      'Give the unit RuntimeDirectory=redis-autopilot and PIDFile=/run/redis-autopilot/agent.pid, and restart it once.',
    );
  }
}

/**
 * systemd names a unit's PIDFile in this variable. When the main process exits, systemd reads the file, and goes on
 * with the process that it finds there.
 */
export function writePidFile(pid: number): void {
  const file = process.env.PIDFILE;
  try {
    if (file) writeFileSync(file, `${pid}\n`);
  } catch (error) {
    throw new UserError(
      `Cannot write the PIDFILE ${file}: ${describeError(error)}.`,
      "Put it in a folder that the agent may write to, such as the unit's RuntimeDirectory.",
    );
  }
}

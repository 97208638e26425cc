/**
 * One agent per data directory. The lock is a listening Unix socket in that directory. The kernel closes the socket
 * when its process ends, and it can be reached from other containers, where a process id would mean nothing.
 *
 * Each agent listens on a socket with a name of its own, and only then connects to the other sockets. So of two agents
 * that start together the later one sees the earlier, and deleting a dead socket never removes the holder's.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdir, rm } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import pRetry from 'p-retry';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { agentDir, makeAgentDir, unwritable } from './paths.ts';
import { shortPathTo } from './socket-path.ts';

export interface DataDirLock {
  release(): Promise<void>;
}

const SOCKET_NAME = /^lock-[0-9a-f]{8}\.sock$/;

/** The errors of a file system without sockets. ENOSPC is among them, as a full disk must not keep a member down. */
const NO_SOCKETS = ['ENOTSUP', 'EOPNOTSUPP', 'EPERM', 'EINVAL', 'ENOSYS', 'ENOSPC'];

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes(errorCode(error) ?? '');
  } finally {
    socket.destroy();
  }
}

async function close(server: Server): Promise<void> {
  await new Promise((resolve) => server.close(resolve));
}

async function acquire(dataDir: string, folder: string): Promise<Server> {
  const own = `lock-${randomBytes(4).toString('hex')}.sock`;
  const server = createServer((socket) => socket.destroy()).unref();
  // Writable by all, so that an agent under another user id can tell a dead socket from a live one.
  await once(server.listen({ path: join(folder, own), writableAll: true }), 'listening');
  try {
    for (const name of await readdir(folder)) {
      if (name === own || !SOCKET_NAME.test(name)) continue;
      if (await isListening(join(folder, name))) {
        throw new UserError(
          `Another agent is using the data directory ${dataDir}.`,
          'Stop it, or give this member a directory of its own with --data-dir or AUTOPILOT_DATA_DIR.',
        );
      }
      await rm(join(folder, name), { force: true });
    }
  } catch (error) {
    await close(server);
    throw error;
  }
  return server;
}

export async function lockDataDir(dataDir: string, log?: Logger): Promise<DataDirLock> {
  await makeAgentDir(dataDir);
  const folder = await shortPathTo(agentDir(dataDir)).catch((error: unknown) => {
    throw unwritable(dataDir, error);
  });
  try {
    // Two agents that start together may each see the other and give up, so each tries again after a random wait.
    const server = await pRetry(() => acquire(dataDir, folder.path), {
      retries: 4,
      minTimeout: 25,
      randomize: true,
      shouldRetry: ({ error }) => error instanceof UserError,
    });
    return { release: () => close(server).then(folder.close) };
  } catch (error) {
    await folder.close();
    if (error instanceof UserError) throw error;
    if (!NO_SOCKETS.includes(errorCode(error) ?? '')) throw unwritable(dataDir, error);
    log?.warn(`Cannot lock ${dataDir} (${describeError(error)}). Make sure that no other agent uses it.`);
    return { release: async () => {} };
  }
}

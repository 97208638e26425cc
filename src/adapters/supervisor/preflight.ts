/** Checks for what would keep Redis from starting. They run before any data is touched. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { findExecutable } from '../../base/executables.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';

export function checkProgram({ program: [name = 'redis-server'] }: RedisPlan): void {
  if (findExecutable(name)) return;
  throw new UserError(
    name.includes('/') ? `${name} was not found, or is not executable.` : `${name} was not found on the PATH.`,
    'Install Redis 6.2 or later, or Valkey (apt install redis-server, brew install redis), or give its full path after --.',
  );
}

export async function checkPort({ settings: { redisPort, bind }, binds }: RedisPlan): Promise<void> {
  for (const address of binds.length > 0 ? binds : ['*']) {
    const host = address === '*' ? '0.0.0.0' : address.replace('::*', '::');
    const server = createServer((socket) => socket.destroy());
    try {
      await once(server.listen({ host, port: redisPort, ipv6Only: true }), 'listening');
      await new Promise((resolve) => server.close(resolve));
    } catch (error) {
      if (errorCode(error) === 'EADDRINUSE') {
        throw new UserError(
          `Redis's port ${redisPort} is already in use.`,
          'Stop what listens there, or choose another with --redis-port or AUTOPILOT_REDIS_PORT.',
        );
      }
      // Other errors are left to Redis, since an address in the user's own `bind` line may be optional.
      if (bind === undefined) continue;
      throw new UserError(
        `Redis cannot listen on ${host} port ${redisPort}: ${describeError(error)}.`,
        'Give --bind an address of this host, and use a port that this user may open.',
      );
    }
  }
}

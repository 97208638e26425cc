import { once } from 'node:events';
import type { ConnectionOptions } from 'node:tls';
import type { Redis } from 'ioredis';
import { pino } from 'pino';
import { formatAddress } from '../../base/address.ts';
import { UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { configValue, createClient, describeReply, infoField, type RedisCommand } from './client.ts';
import { CONNECTION_NAME } from './handshake.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';

const REPLY_TIMEOUT_MS = 60_000;

/** The address of a Redis, and the credentials for it. */
export interface RedisLogin extends Endpoint {
  /** Called for each connection, since passwords and certificates rotate. */
  credentials(): { readonly logins: readonly string[][]; readonly tls?: ConnectionOptions | undefined };
}

/** The login to a member's Redis, with the credentials that the agent uses for its own. */
export function loginFor(settings: Settings, { host, port }: Endpoint, route: 'toOwnRedis' | 'toMember'): RedisLogin {
  const credentials: RedisLogin['credentials'] = () => {
    const keyring = keyringOf(settings);
    // The logger is silent, because the agent already logs problems with the credential files.
    keyring.refresh(pino({ enabled: false }));
    const { login, tls } = keyring.current;
    const user = login.user === undefined ? [] : [login.user];
    return { logins: login.passwords.map((password) => [...user, password]), tls: tls?.[route] };
  };
  return { host, port, credentials };
}

/** Tries each login in turn. While a password rotates, Redis may not know the new one yet. */
export async function logIn(logins: readonly string[][], auth: (words: string[]) => Promise<unknown>): Promise<void> {
  for (const [at, words] of logins.entries()) {
    try {
      return void (await auth(words));
    } catch (error) {
      if (at === logins.length - 1) throw error;
    }
  }
}

/** Gives one field of a reply to INFO. */
export type InfoReader = (field: string) => string;

export function unreachable({ host, port }: Endpoint, error: unknown): UserError {
  return new UserError(
    `Cannot use the Redis at ${formatAddress(host, port)}: ${describeReply(error).replace(/\.$/, '')}.`,
    'Check that it runs and can be reached from here, and AUTOPILOT_REDIS_PASSWORD.',
  );
}

/** Sends one command at a time to one Redis. It connects again when needed, but repeats no command. */
export class RedisSession {
  private client: Redis | null = null;

  constructor(readonly access: RedisLogin) {}

  ask(...[name, ...args]: RedisCommand): Promise<unknown> {
    return this.use((client) => client.call(name, args));
  }

  async info(): Promise<InfoReader> {
    const text = String(await this.ask('INFO'));
    return (field) => infoField(text, field);
  }

  async config(name: string): Promise<string> {
    return configValue(await this.ask('CONFIG', 'GET', name));
  }

  /**
   * The newest RDB version that Redis reads, taken from the end of a dump. Null if this user may not run FUNCTION DUMP.
   */
  async rdbFormat(): Promise<number | null> {
    if ((await this.info())('redis_version').startsWith('6.')) return 9;
    const dump = await this.use((client) => client.callBuffer('FUNCTION', 'DUMP')).catch(() => null);
    return Buffer.isBuffer(dump) ? dump.readUInt16LE(dump.length - 10) : null;
  }

  close(): void {
    this.client?.disconnect();
  }

  private async use(send: (client: Redis) => Promise<unknown>): Promise<unknown> {
    const timer = setTimeout(() => this.close(), REPLY_TIMEOUT_MS);
    try {
      return await send(this.client?.status === 'ready' ? this.client : await this.connect());
    } catch (error) {
      throw unreachable(this.access, error);
    } finally {
      clearTimeout(timer);
    }
  }

  private async connect(): Promise<Redis> {
    this.close();
    const { logins, tls } = this.access.credentials();
    // The error event is ignored, since a pending command rejects when the connection fails.
    const client = (this.client = createClient({ ...this.access, tls }).on('error', () => {}));
    await once(client, 'ready');
    await logIn(logins, (words) => client.call('AUTH', words)).catch((error: unknown) => {
      this.close();
      throw error;
    });
    // The name keeps the agent from taking this connection for an application's. A user without SETNAME goes unnamed.
    await client.call('CLIENT', 'SETNAME', `${CONNECTION_NAME}-backup`).catch(() => {});
    return client;
  }
}

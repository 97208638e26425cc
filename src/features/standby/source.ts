/** The outside Redis that a standby follows, and connections to it and its Sentinels. */
import { once } from 'node:events';
import type { ConnectionOptions } from 'node:tls';
import type { Redis } from 'ioredis';
import { formatAddress } from '../../base/address.ts';
import { UserError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import {
  createClient,
  describeReply,
  sendBatch,
  throwIfRefused,
  type RedisCommand,
  type RedisReply,
} from '../../adapters/redis/client.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';
import { parseSourceUrl, type SourceUrl } from '../../config/sections/standby.ts';

const ANSWER_TIMEOUT_MS = 5000;

export interface Source {
  readonly url: SourceUrl;
  redis(endpoint: Endpoint): Remote;
  sentinel(endpoint: Endpoint): Remote;
}

export function sourceOf(settings: Settings): Source | null {
  const url = parseSourceUrl(settings.standbyOf ?? '');
  if (!url) return null;
  if (url.tls && !keyringOf(settings).current.tls) {
    throw new UserError(
      `The source ${settings.standbyOf} needs TLS, and Redis can dial it only with a certificate of its own.`,
      "Set AUTOPILOT_TLS_DIR, and add the source's authority to its ca.crt.",
    );
  }
  // Like Redis, which replicates over the same way, this checks the authority and not the name.
  const tls = (): ConnectionOptions | undefined =>
    url.tls ? { ...keyringOf(settings).current.tls?.toMember, checkServerIdentity: () => undefined } : undefined;
  const login = (user: string | undefined, password: string | undefined): RedisCommand[] =>
    user ? [['AUTH', user, password ?? 'none']] : password ? [['AUTH', password]] : [];
  return {
    url,
    redis: (endpoint) => new Remote(endpoint, login(settings.standbyUser, settings.standbyPassword), tls),
    sentinel: (endpoint) => new Remote(endpoint, login(undefined, settings.standbySentinelPassword), tls),
  };
}

/** One server that is not ours. It is dialled when needed, and asked one thing at a time. */
export class Remote {
  readonly address: string;
  private client: Redis | null = null;

  constructor(
    readonly endpoint: Endpoint,
    private readonly login: readonly RedisCommand[],
    private readonly tls: () => ConnectionOptions | undefined,
  ) {
    this.address = formatAddress(endpoint.host, endpoint.port);
  }

  /** A refusal is among the replies. It throws when there is no answer, and the commands may then have run. */
  async send(...commands: RedisCommand[]): Promise<RedisReply[]> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer in ${ANSWER_TIMEOUT_MS} ms`)), ANSWER_TIMEOUT_MS);
    });
    try {
      const client = this.client?.status === 'ready' ? this.client : await Promise.race([this.dial(), late]);
      const replies = await Promise.race([sendBatch(client, commands), late]);
      throwIfRefused(replies.filter((reply) => reply instanceof Error && reply.name !== 'ReplyError'));
      return replies;
    } catch (error) {
      this.close();
      throw new Error(`${this.address}: ${describeReply(error)}`, { cause: error });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Throws on a refusal too. */
  async ask(...commands: RedisCommand[]): Promise<RedisReply[]> {
    const replies = await this.send(...commands);
    const refusal = replies.find((reply) => reply instanceof Error);
    if (refusal) throw new Error(`${this.address}: ${describeReply(refusal)}`);
    return replies;
  }

  close(): void {
    this.client?.disconnect();
    this.client = null;
  }

  private async dial(): Promise<Redis> {
    const client = (this.client = createClient({ ...this.endpoint, tls: this.tls() }).on('error', () => {}));
    await once(client, 'ready');
    throwIfRefused(await sendBatch(client, this.login));
    return client;
  }
}

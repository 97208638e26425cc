import { Agent } from 'node:http';
import { describeError, UserError } from '../../../base/errors.ts';
import type { MemberEntry } from '../../../core/model/record.ts';
import type { MemberStatus } from '../../../core/model/status.ts';
import { getStatus } from '../../../adapters/http/get.ts';
import { connectTo } from '../../lab/client.ts';
import type { Member } from '../arena.ts';
import type { GroupApi } from './group-api.ts';
import { GIVE_PASSWORD, GIVE_TLS, type Login } from './login.ts';
import { ForwardedPort } from './forwarded-port.ts';

/** A member's Redis and agent, reached through the API server. */
export class PodMember implements Member {
  readonly host = '127.0.0.1';
  readonly redisPort: number;
  readonly username: Login['username'];
  readonly password: Login['password'];
  readonly tls: Login['tls'];
  /** A new connection costs the API server far more than a request does. */
  private readonly pool = new Agent({ keepAlive: true });
  private readonly httpPort: number;

  private constructor(
    readonly name: string,
    login: Login,
    private readonly toRedis: ForwardedPort,
    private readonly toAgent: ForwardedPort,
  ) {
    ({ username: this.username, password: this.password, tls: this.tls } = login);
    [this.redisPort, this.httpPort] = [toRedis.port, toAgent.port];
  }

  static async open(api: GroupApi, { name, redisPort, httpPort }: MemberEntry, login: Login): Promise<PodMember> {
    const [toRedis, toAgent] = [
      await ForwardedPort.open(api, name, redisPort),
      await ForwardedPort.open(api, name, httpPort),
    ];
    return new PodMember(name, login, toRedis, toAgent);
  }

  status(): Promise<MemberStatus | null> {
    return getStatus({ host: this.host, port: this.httpPort }, this.pool);
  }

  /** Why its agent may not be answering. */
  get silence(): UserError | null {
    return this.toAgent.failure;
  }

  /** Throws the cause, and what to do about it, unless its Redis lets the monkey in. */
  async checkLogin(): Promise<void> {
    try {
      // The client library would not pass on why a login of its own failed.
      const redis = await connectTo({ ...this, username: undefined, password: undefined });
      try {
        if (this.password) await redis.call('AUTH', ...(this.username ? [this.username] : []), this.password);
        await redis.info('server');
      } finally {
        redis.disconnect();
      }
    } catch (error) {
      const cause = describeError(error).replace(/\.$/, '');
      if (/^(WRONGPASS|NOAUTH|NOPERM|ERR AUTH)/.test(cause)) {
        throw new UserError(
          `The Redis of ${this.name} refuses the monkey: ${cause}.`,
          `${GIVE_PASSWORD}, and any ACL user with --user.`,
        );
      }
      // A Redis that is spoken to in the wrong way hangs up, which the tunnel may report as a failure of its own.
      const { failure } = this.toRedis;
      if (failure && !/connection reset|broken pipe/.test(failure.message)) throw failure;
      throw new UserError(
        `Cannot talk to the Redis of ${this.name} ${this.tls ? 'over' : 'without'} TLS: ${cause}.`,
        this.tls
          ? `Check that the group has TLS. ${GIVE_TLS}, all from its authority.`
          : `It may need TLS. ${GIVE_TLS}.`,
      );
    }
  }

  close(): void {
    this.pool.destroy();
    this.toRedis.close();
    this.toAgent.close();
  }
}

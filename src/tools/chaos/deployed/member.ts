import { Agent } from 'node:http';
import { getStatus } from '../../../adapters/http/get.ts';
import { describeError, UserError } from '../../../base/errors.ts';
import type { MemberEntry } from '../../../core/model/record.ts';
import type { MemberStatus } from '../../../core/model/status.ts';
import { connectTo } from '../../lab/client.ts';
import type { MemberUnderTest } from '../group-under-test.ts';
import { ForwardedPort } from './forwarded-port.ts';
import type { GroupApi } from './group-api.ts';
import { GIVE_PASSWORD, GIVE_TLS, type ChaosLogin } from './login.ts';

/** A member's Redis and agent, reached through the API server. */
export class DeployedMember implements MemberUnderTest {
  readonly host = '127.0.0.1';
  readonly redisPort: number;
  readonly username: ChaosLogin['username'];
  readonly password: ChaosLogin['password'];
  readonly tls: ChaosLogin['tls'];
  /** Status requests share a connection, since a new one costs the API server far more than a request does. */
  private readonly pool = new Agent({ keepAlive: true });
  private readonly httpPort: number;

  private constructor(
    readonly name: string,
    login: ChaosLogin,
    private readonly toRedis: ForwardedPort,
    private readonly toAgent: ForwardedPort,
  ) {
    ({ username: this.username, password: this.password, tls: this.tls } = login);
    [this.redisPort, this.httpPort] = [toRedis.port, toAgent.port];
  }

  static async open(
    api: GroupApi,
    { name, redisPort, httpPort }: MemberEntry,
    login: ChaosLogin,
  ): Promise<DeployedMember> {
    const [toRedis, toAgent] = [
      await ForwardedPort.open(api, name, redisPort),
      await ForwardedPort.open(api, name, httpPort),
    ];
    return new DeployedMember(name, login, toRedis, toAgent);
  }

  status(): Promise<MemberStatus | null> {
    return getStatus({ host: this.host, port: this.httpPort }, this.pool);
  }

  /** Why the last connection to the agent's port failed, if it did. */
  get agentPortFailure(): UserError | null {
    return this.toAgent.failure;
  }

  /** Throws a `UserError` with the cause and its remedy unless the member's Redis accepts the login. */
  async checkLogin(): Promise<void> {
    try {
      // AUTH is sent as a command, since ioredis would not pass on why its own login failed.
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
      // Redis hangs up on a client that is wrong about TLS, and the forwarded port may report that as its own failure.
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

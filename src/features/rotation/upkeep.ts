import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Repeats } from '../../base/repeats.ts';
import { publish } from '../../base/metrics.ts';
import { configValue, throwIfRefused } from '../../adapters/redis/client.ts';
import type { RedisConnection } from '../../adapters/redis/connection.ts';
import { amendConf } from '../../adapters/redis-conf/amend-conf.ts';
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import { passwordCommands, withPasswords } from '../../adapters/redis-conf/acl.ts';
import { keyringOf, type Keyring } from '../../config/credentials/keyring.ts';

const RETRY_MS = 1000;

/** Follows the files of passwords and certificates, and passes each change on to the running Redis. */
export class Upkeep {
  private readonly keyring: Keyring;
  private readonly endings: (() => void)[];
  private readonly failures = new Repeats();
  private work = Promise.resolve();
  private retry: NodeJS.Timeout | undefined;
  /** Null until a Redis has been met. */
  private isPrepared: boolean | null = null;
  private hasRotated: boolean;

  constructor(
    private readonly plan: RedisPlan,
    private readonly connection: RedisConnection,
    private readonly log: Logger,
  ) {
    const keyring = (this.keyring = keyringOf(plan.settings));
    const isRotating = (): boolean =>
      keyring.current.passwords.length > 1 || keyring.current.login.passwords.length > 1;
    this.hasRotated = isRotating();
    this.endings = [
      keyring.watch(log),
      keyring.onChange(() => {
        this.hasRotated ||= isRotating();
        this.schedule();
      }),
      publish({
        name: 'tls_certificate_expiry_timestamp_seconds',
        help: "When this member's TLS certificate ends.",
        read: () => keyring.current.tls && keyring.current.tls.expiresAt.getTime() / 1000,
      }),
    ];
  }

  /** The files may have changed since this Redis started. `isPrepared`: it runs on the generated configuration. */
  meet(isPrepared: boolean): void {
    this.isPrepared = isPrepared;
    this.schedule();
  }

  close(): void {
    this.isPrepared = null;
    clearTimeout(this.retry);
    for (const end of this.endings) end();
  }

  private schedule(): void {
    this.work = this.work
      .then(() => this.apply())
      .catch((error: unknown) => {
        const message = `Cannot give Redis its present passwords and certificate: ${describeError(error)}.`;
        if (this.failures.isNews(message)) this.log.warn(`${message} The agent keeps trying.`);
        clearTimeout(this.retry);
        this.retry = setTimeout(() => this.schedule(), RETRY_MS).unref();
      });
  }

  private async apply(): Promise<void> {
    const { plan, connection, isPrepared } = this;
    if (isPrepared === null) return;
    const keys = this.keyring.current;
    // Someone else's configuration may give a user more passwords than the agent knows of.
    if (isPrepared || this.hasRotated) throwIfRefused(await connection.ask(passwordCommands(plan, keys)));
    if (isPrepared) await amendConf(plan.settings.dataDir, (conf) => withPasswords(conf, plan, keys));
    if (keys.tls) {
      // Setting any TLS parameter, even to the value it has, makes Redis read all the files again.
      const [file] = await connection.ask([['CONFIG', 'GET', 'tls-cert-file']]);
      throwIfRefused([file, ...(await connection.ask([['CONFIG', 'SET', 'tls-cert-file', configValue(file)]]))]);
    }
  }
}

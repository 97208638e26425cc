import packageJson from '../../../../package.json' with { type: 'json' };
import type { FeatureContext } from '../../feature.ts';
import { loginFor, RedisSession } from '../../../adapters/redis/session.ts';
import type { MemberStatus } from '../../../core/model/status.ts';
import { LAST_BACKUP_METRIC, published } from '../../../base/metrics.ts';
import { serverNameIn } from '../../../adapters/redis/client.ts';
import {
  AGENT_ANNOTATION,
  LAG_ANNOTATION,
  LAST_BACKUP_ANNOTATION,
  PASSWORD_CHANGE_ANNOTATION,
  SERVER_ANNOTATION,
  UNPUBLISHED_ANNOTATION,
} from '../../../adapters/kubernetes/labels.ts';
import { keyringOf } from '../../../config/credentials/keyring.ts';

/** Lag is rounded down to one of these, so that a replica which keeps up never writes, however busy it is. */
const LAG_STEPS_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

/** Facts that the record lacks. A member puts them on its pod, so that the operator need not connect to the members. */
export class PodAnnotations {
  private server: string | null = null;
  private askedRunId: string | null = null;
  private passwordChangedAt: string | null = null;

  constructor(private readonly context: Pick<FeatureContext, 'settings' | 'redis'>) {
    keyringOf(context.settings).onChange((now, before) => {
      if (now.passwords[0] !== before.passwords[0]) this.passwordChangedAt = new Date().toISOString();
    });
  }

  /**
   * Gives the annotations that are known by now, with null for one that must go. It never waits for Redis, because the
   * same patch sets the labels.
   */
  of({ name, members, lag, troubles }: MemberStatus): Record<string, string | null> {
    const runId = members.find((member) => member.name === name)?.runId;
    if (runId && runId !== this.askedRunId) void this.askRedis(runId);
    const backupSeconds = published()
      .find((metric) => metric.name === LAST_BACKUP_METRIC)
      ?.read();
    const backupMs = typeof backupSeconds === 'number' ? Math.round(backupSeconds * 1000) : 0;
    const lagSeconds = lag && (LAG_STEPS_SECONDS.findLast((step) => step * 1000 <= lag.ms) ?? 0);
    const unpublished = troubles.find(({ code }) => code === 'unpublished');
    return {
      [AGENT_ANNOTATION]: packageJson.version,
      [LAG_ANNOTATION]: lagSeconds?.toString() ?? null,
      [UNPUBLISHED_ANNOTATION]: unpublished ? `${unpublished.reason} ${unpublished.remedy}` : null,
      ...(this.passwordChangedAt !== null && { [PASSWORD_CHANGE_ANNOTATION]: this.passwordChangedAt }),
      ...(this.server !== null && { [SERVER_ANNOTATION]: this.server }),
      ...(backupMs > 0 && { [LAST_BACKUP_ANNOTATION]: new Date(backupMs).toISOString() }),
    };
  }

  private async askRedis(runId: string): Promise<void> {
    this.askedRunId = runId;
    const session = new RedisSession(loginFor(this.context.settings, this.context.redis, 'toOwnRedis'));
    try {
      this.server = serverNameIn(String(await session.ask('INFO', 'server')));
    } catch {
      // The core reports a Redis that does not answer, and the next pass asks again.
      this.askedRunId = null;
    } finally {
      session.close();
    }
  }
}

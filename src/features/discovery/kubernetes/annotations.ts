import type { FeatureContext } from '../../feature.ts';
import { loginFor, RedisSession } from '../../../adapters/redis/session.ts';
import type { MemberStatus } from '../../../core/model/status.ts';
import { LAST_BACKUP_METRIC, published } from '../../../base/metrics.ts';
import { serverNameIn } from '../../../adapters/redis/client.ts';
import { LAST_BACKUP_ANNOTATION, SERVER_ANNOTATION } from '../../../adapters/kubernetes/labels.ts';

/** Facts that the record lacks. A member puts them on its pod, so that the operator need not connect to the members. */
export class PodAnnotations {
  private server: string | null = null;
  private askedRunId: string | null = null;

  constructor(private readonly context: Pick<FeatureContext, 'settings' | 'redis'>) {}

  /** Gives the annotations that are known by now. It never waits for Redis, because the same patch sets the labels. */
  of({ name, members }: MemberStatus): Record<string, string> {
    const runId = members.find((member) => member.name === name)?.runId;
    if (runId && runId !== this.askedRunId) void this.askRedis(runId);
    const backupSeconds = published()
      .find((metric) => metric.name === LAST_BACKUP_METRIC)
      ?.read();
    const backupMs = typeof backupSeconds === 'number' ? Math.round(backupSeconds * 1000) : 0;
    return {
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

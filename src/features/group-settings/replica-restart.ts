import { restartOrderOf } from '../../adapters/formats/group-settings.ts';
import { getStatus } from '../../adapters/http/get.ts';
import { isWritingAof } from '../../adapters/redis/aof.ts';
import { describeReply } from '../../adapters/redis/client.ts';
import { updateRecord } from '../../client/record.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { MemberSummary } from '../../core/model/status.ts';
import type { FeatureContext } from '../feature.ts';

/**
 * One step of a rolling restart: shuts this member's Redis down when the record orders that. Only a replica does so,
 * only while every other member is in sync. Whoever started Redis then starts it again.
 */
export class ReplicaRestart {
  private lastAttempt = '';

  constructor(private readonly context: Pick<FeatureContext, 'log' | 'store' | 'status' | 'askRedis'>) {}

  async runIfOrdered(name: string, runId: string): Promise<'done' | 'try later'> {
    const { log, store, askRedis } = this.context;
    if (this.dueAttempt(runId) === null) return 'done';
    const [info] = await askRedis([['INFO']]);
    if (isWritingAof(String(info))) return 'try later';
    // The status takes a failure timeout to show that a member has died, so each member is asked at the last moment.
    const attempt = (await this.areOthersInSync()) ? this.dueAttempt(runId) : null;
    if (attempt === null) return 'try later';

    log.info('Restarting Redis, as part of a rolling restart.');
    // Redis answers SHUTDOWN only if it refuses to stop.
    const [reply] = await askRedis([['SHUTDOWN']]).catch(() => []);
    this.lastAttempt = attempt;
    if (!(reply instanceof Error) || !/^[A-Z]{3,} /.test(reply.message)) return 'done';
    const refusal = describeReply(reply);
    await updateRecord(store, (present) =>
      isOrdered(present, name, runId) ? { restart: { ...restartOrderOf(present), refusal } } : null,
    );
    return 'done';
  }

  /**
   * Null if no restart is due. Otherwise a key for the attempt: there is one for each Redis process and revision of the
   * record.
   */
  private dueAttempt(runId: string): string | null {
    const { name, role, members, record } = this.context.status();
    if (!record || !isOrdered(record, name, runId) || role !== 'replica' || !members.every(isInSync)) return null;
    const attempt = `${runId} ${record.revision}`;
    return this.lastAttempt !== attempt && members.some((member) => member.runId === runId) ? attempt : null;
  }

  private async areOthersInSync(): Promise<boolean> {
    const { name, members } = this.context.status();
    const answers = members
      .filter((member) => member.name !== name)
      .map(async (member) => {
        const status = await getStatus({ host: member.host, port: member.httpPort });
        return status?.name === member.name && status.members.some((own) => own.name === member.name && isInSync(own));
      });
    return (await Promise.all(answers)).every(Boolean);
  }
}

export function isInSync({ reachable, redis, standing, linked }: MemberSummary): boolean {
  return reachable && redis === 'up' && (standing === 'primary' || (standing === 'voter' && linked));
}

function isOrdered(record: GroupRecord, name: string, runId: string): boolean {
  const order = restartOrderOf(record);
  return order?.member === name && order.runId === runId && order.refusal === null;
}

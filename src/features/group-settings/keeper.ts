/** A member's part in `config set` and `restart`. It does one thing at a time, off the core's path. */
import { update } from '../../client/requests.ts';
import type { FeatureContext } from '../feature.ts';
import { describeError } from '../../base/errors.ts';
import { Repeats } from '../../base/repeats.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { MemberStatus, MemberSummary } from '../../core/model/status.ts';
import { getStatus } from '../../adapters/http/get.ts';
import { isWritingAof } from '../../adapters/redis/aof.ts';
import { describeReply } from '../../adapters/redis/client.ts';
import {
  restartOrderOf,
  sharedSettingsOf,
  withValue,
  type SettingProposal,
  type SettingsProgress,
} from '../../adapters/formats/group-settings.ts';
import { Tuner, type BeforeMaxmemory } from './tuner.ts';

const RETRY_MS = 1000;

function isInSync({ reachable, redis, standing, linked }: MemberSummary): boolean {
  return reachable && redis === 'up' && (standing === 'primary' || (standing === 'voter' && linked));
}

function isOrdered(record: GroupRecord, name: string, runId: string): boolean {
  const order = restartOrderOf(record);
  return order?.member === name && order.runId === runId && order.refusal === null;
}

/** A replica where there is one, so that a bad value meets no client's writes. Only the primary knows its databases. */
function checkerOf({ members }: MemberStatus, { name }: SettingProposal): string | undefined {
  const replica = members.find((member) => member.standing === 'voter' && isInSync(member));
  return (replica && name !== 'databases' ? replica : members.find(({ standing }) => standing === 'primary'))?.name;
}

export class Keeper {
  progress: SettingsProgress | null = null;
  private readonly tuner: Tuner;
  private readonly failures = new Repeats();
  private state: 'idle' | 'working' | 'overtaken' | 'stopped' = 'idle';
  private retry: NodeJS.Timeout | undefined;
  /** The Redis process and the values that it was last brought in line with. */
  private applied = '';
  private answeredId = '';
  private lastRestart = '';

  constructor(
    private readonly context: Pick<FeatureContext, 'settings' | 'log' | 'store' | 'status' | 'askRedis'>,
    beforeMaxmemory: BeforeMaxmemory,
  ) {
    this.tuner = new Tuner(context.settings.dataDir, context.askRedis, context.log, beforeMaxmemory);
  }

  /** The status has changed. */
  wake(): void {
    if (this.state === 'working') this.state = 'overtaken';
    if (this.state !== 'idle') return;
    this.state = 'working';
    clearTimeout(this.retry);
    void this.work()
      .catch((error: unknown) => {
        const message = `Cannot keep up with the group's Redis settings: ${describeError(error)}`;
        if (this.state !== 'stopped' && this.failures.isNews(message)) this.context.log.warn(message);
        this.wakeLater();
      })
      .then(() => {
        if (this.state === 'stopped') return;
        const again = this.state === 'overtaken';
        this.state = 'idle';
        if (again) this.wake();
      });
  }

  stop(): void {
    this.state = 'stopped';
  }

  private wakeLater(): void {
    this.retry = setTimeout(() => this.wake(), RETRY_MS).unref();
  }

  private async work(): Promise<void> {
    const status = this.context.status();
    if (!status.record) return;
    const shared = sharedSettingsOf(status.record);
    const { proposal } = shared;
    // The record with this member's own answer has yet to arrive.
    if (proposal?.id === this.answeredId) return;

    const own = status.members.find(({ name }) => name === status.name);
    const wanted = JSON.stringify([own?.runId, shared.revision, shared.values]);
    if (wanted !== this.applied) await this.tuner.dropUnset(shared);
    if (own?.redis !== 'up' || own.runId === null) return;
    if (wanted !== this.applied) this.progress = await this.tuner.apply(shared, own.runId);
    this.applied = wanted;

    if (proposal && checkerOf(status, proposal) === status.name) await this.answer(proposal, status.name);
    else await this.restartIfOrdered(status.name, own.runId);
  }

  private async answer(proposal: SettingProposal, by: string): Promise<void> {
    const { id, name, value } = proposal;
    this.applied = '';
    const refusal = await this.tuner.try(proposal);
    await update(this.context.store, (record) => {
      const shared = sharedSettingsOf(record);
      if (shared.proposal?.id !== id) return null;
      const next = refusal === null ? withValue(shared, name, value) : shared;
      return { redisSettings: { ...next, proposal: null, verdict: { id, by, refusal } } };
    });
    this.answeredId = id;
  }

  /** Only a replica restarts, and only while it is the one member that will be missing. Gives the attempt's name. */
  private dueRestart(runId: string): string | null {
    const { name, role, members, record } = this.context.status();
    if (!record || !isOrdered(record, name, runId) || role !== 'replica' || !members.every(isInSync)) return null;
    const attempt = `${runId} ${record.revision}`;
    return this.lastRestart !== attempt && members.some((member) => member.runId === runId) ? attempt : null;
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

  private async restartIfOrdered(name: string, runId: string): Promise<void> {
    if (this.dueRestart(runId) === null) return;
    const [info] = await this.context.askRedis([['INFO']]);
    if (isWritingAof(String(info))) return this.wakeLater();
    // The status takes a failure timeout to show that a member has died, so each is asked at the last moment.
    const attempt = (await this.areOthersInSync()) ? this.dueRestart(runId) : null;
    if (attempt === null) return this.wakeLater();

    this.context.log.info('Restarting Redis, as part of a rolling restart.');
    // Redis answers only if it will not stop.
    const [reply] = await this.context.askRedis([['SHUTDOWN']]).catch(() => []);
    this.lastRestart = attempt;
    if (!(reply instanceof Error) || !/^[A-Z]{3,} /.test(reply.message)) return;
    const refusal = describeReply(reply);
    await update(this.context.store, (present) =>
      isOrdered(present, name, runId) ? { restart: { ...restartOrderOf(present), refusal } } : null,
    );
  }
}

import { describeReply } from '../../adapters/redis/client.ts';
import { readAccepted, writeAccepted, type AcceptedSettings } from '../../adapters/redis-conf/group-settings-file.ts';
import { isReadAtStart, refusalReason } from '../../config/group-setting-rules.ts';
import type { SettingProposal, SettingsProgress, SharedSettings } from '../../adapters/formats/group-settings.ts';
import type { FeatureContext } from '../feature.ts';

type SetResult = { readonly kind: 'applied' | 'pending' } | { readonly kind: 'refused'; readonly reason: string };

/** The errors of Redis 7 and of Redis 6.2 for a setting that cannot change while Redis runs. */
const IMMUTABLE = /can't set immutable config|Unsupported CONFIG parameter/i;

/** A value of this setting names some classes of client. The other classes keep what an earlier value gave them. */
const CUMULATIVE = 'client-output-buffer-limit';

/**
 * Applies the group's settings to this member's Redis, and notes them in the data directory for Redis's next start. The
 * note also holds the value that Redis had before, which `config unset` puts back.
 */
export class SettingsApplier {
  private readonly dataDir: string;

  constructor(private readonly context: Pick<FeatureContext, 'settings' | 'log' | 'askRedis' | 'beforeMaxmemory'>) {
    this.dataDir = context.settings.dataDir;
  }

  /** Takes unset values out of the note. It needs no Redis, so `config unset` also helps a Redis that cannot start. */
  async dropUnset({ values }: SharedSettings): Promise<void> {
    const accepted = readAccepted(this.dataDir);
    const unset = [...accepted].filter(([name, { value }]) => value !== null && !Object.hasOwn(values, name));
    for (const [name, entry] of unset) accepted.set(name, { ...entry, value: null });
    if (unset.length > 0) await writeAccepted(this.dataDir, accepted);
  }

  /**
   * Sets a proposed value, and gives the reason against it, or null. The next `apply` undoes it unless the group has
   * taken it.
   */
  async try({ name, value }: SettingProposal): Promise<string | null> {
    const accepted = readAccepted(this.dataDir);
    const objection = refusalReason(name, value);
    if (objection !== null) return objection;
    if (name === 'databases') {
      const running = await this.get(name);
      if (Number(value ?? accepted.get(name)?.before ?? running) < Number(running)) {
        return `Redis has ${running}, and with fewer it could not load keys that are in the others`;
      }
    }
    if (value === null) return null;
    const result = await this.noteAndSet(accepted, name, value);
    return result.kind === 'refused' ? result.reason : null;
  }

  async apply({ revision, values }: SharedSettings, runId: string): Promise<SettingsProgress> {
    const accepted = readAccepted(this.dataDir);
    const pending: string[] = [];
    const refused: { name: string; reason: string }[] = [];
    for (const name of new Set([...accepted.keys(), ...Object.keys(values)])) {
      const value = Object.hasOwn(values, name) ? values[name] : undefined;
      const result = await (value === undefined
        ? this.undo(accepted, name, runId)
        : this.applyOne(accepted, name, value));
      if (result.kind === 'pending') pending.push(name);
      if (result.kind !== 'refused') continue;
      refused.push({ name, reason: result.reason });
      this.context.log.error(`This member cannot take the group's ${name}: ${result.reason}.`);
    }
    await writeAccepted(this.dataDir, accepted);
    return { revision, pending, refused };
  }

  private async applyOne(accepted: AcceptedSettings, name: string, value: string): Promise<SetResult> {
    const objection = refusalReason(name, value);
    const result = objection === null ? await this.noteAndSet(accepted, name, value) : refusal(objection);
    const entry = accepted.get(name);
    if (!entry || result.kind === 'refused' || entry.value === value) return result;
    accepted.set(name, { ...entry, value, staleIn: undefined });
    this.context.log.info(
      `Took the group's ${name} ${value}${result.kind === 'pending' ? ', for the next start' : ''}.`,
    );
    return result;
  }

  private async undo(accepted: AcceptedSettings, name: string, runId: string): Promise<SetResult> {
    const entry = accepted.get(name);
    // A Redis that has restarted since `staleIn` is left alone. It has the user's present value, which may differ from
    // `before`.
    if (entry && (entry.staleIn ?? runId) === runId && ((await this.get(name)) ?? entry.before) !== entry.before) {
      const result = await this.set(name, entry.before);
      if (result.kind !== 'applied') {
        accepted.set(name, { ...entry, staleIn: runId });
        return { kind: 'pending' };
      }
      this.context.log.info(`Put ${name} back to ${JSON.stringify(entry.before)}.`);
    }
    accepted.delete(name);
    return { kind: 'applied' };
  }

  /**
   * Redis's old value goes to disk before the new one is set, so that the change can be undone even if this agent dies.
   */
  private async noteAndSet(accepted: AcceptedSettings, name: string, value: string): Promise<SetResult> {
    const running = await this.get(name);
    if (running === null) return refusal('Redis has no such setting');
    const entry = accepted.get(name);
    if (!entry) await writeAccepted(this.dataDir, accepted.set(name, { value: null, before: running }));
    if (running === value) return { kind: 'applied' };
    return this.set(name, name === CUMULATIVE && entry ? `${entry.before} ${value}` : value);
  }

  private async get(name: string): Promise<string | null> {
    const [reply] = await this.context.askRedis([['CONFIG', 'GET', name]]);
    if (!Array.isArray(reply)) throw new Error(describeReply(reply));
    return reply.length === 0 ? null : String(reply[1] ?? '');
  }

  private async set(name: string, value: string): Promise<SetResult> {
    if (name === 'maxmemory') await this.context.beforeMaxmemory(value);
    const [reply] = await this.context.askRedis([['CONFIG', 'SET', name, value]]);
    if (!(reply instanceof Error)) return { kind: 'applied' };
    // BUSY, LOADING and the like say nothing about the value.
    if (!reply.message.startsWith('ERR')) throw new Error(describeReply(reply));
    if (!IMMUTABLE.test(reply.message)) return refusal(reply.message.replace(/^ERR (.*?\) - )?|\.$/g, ''));
    if (isReadAtStart(name)) return { kind: 'pending' };
    return refusal('Redis reads it only when it starts, so it cannot be tried first; put it in your redis.conf');
  }
}

function refusal(reason: string): SetResult {
  return { kind: 'refused', reason };
}

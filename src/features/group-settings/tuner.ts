/** Brings this member's Redis, and what it would be restarted with, in line with the group's settings. */
import type { Logger } from '../../base/log.ts';
import { describeReply, type RedisCommand, type RedisReply } from '../../adapters/redis/client.ts';
import { readAccepted, writeAccepted, type Accepted } from '../../adapters/redis-conf/group-settings-file.ts';
import { isReadAtStart, objectionTo } from '../../config/group-setting-rules.ts';
import type { SettingProposal, SettingsProgress, SharedSettings } from '../../adapters/formats/group-settings.ts';

/** Rejects unless Redis answered. */
export type Ask = (commands: readonly RedisCommand[]) => Promise<readonly RedisReply[]>;

/** Makes room for a new value of `maxmemory`. */
export type BeforeMaxmemory = (value: string) => Promise<void>;

type Outcome = { readonly kind: 'applied' | 'pending' } | { readonly kind: 'refused'; readonly reason: string };

/** In the words of Redis 7 and of 6.2. */
const IMMUTABLE = /can't set immutable config|Unsupported CONFIG parameter/i;

/** A value of this one names some classes of client, and leaves the others as an earlier value set them. */
const CUMULATIVE = 'client-output-buffer-limit';

export class Tuner {
  constructor(
    private readonly dataDir: string,
    private readonly ask: Ask,
    private readonly log: Logger,
    private readonly beforeMaxmemory: BeforeMaxmemory,
  ) {}

  /** Needs no Redis, so `config unset` reaches one that cannot start. */
  async dropUnset({ values }: SharedSettings): Promise<void> {
    const accepted = readAccepted(this.dataDir);
    const unset = [...accepted].filter(([name, { value }]) => value !== null && !Object.hasOwn(values, name));
    for (const [name, entry] of unset) accepted.set(name, { ...entry, value: null });
    if (unset.length > 0) await writeAccepted(this.dataDir, accepted);
  }

  /** Tries a value, and gives the reason against it. The next `apply` undoes it unless the group has taken it. */
  async try({ name, value }: SettingProposal): Promise<string | null> {
    const accepted = readAccepted(this.dataDir);
    const objection = objectionTo(name, value);
    if (objection !== null) return objection;
    if (name === 'databases') {
      const running = await this.get(name);
      if (Number(value ?? accepted.get(name)?.before ?? running) < Number(running)) {
        return `Redis has ${running}, and with fewer it could not load keys that are in the others`;
      }
    }
    if (value === null) return null;
    const outcome = await this.offer(accepted, name, value);
    return outcome.kind === 'refused' ? outcome.reason : null;
  }

  async apply({ revision, values }: SharedSettings, runId: string): Promise<SettingsProgress> {
    const accepted = readAccepted(this.dataDir);
    const pending: string[] = [];
    const refused: { name: string; reason: string }[] = [];
    for (const name of new Set([...accepted.keys(), ...Object.keys(values)])) {
      const value = Object.hasOwn(values, name) ? values[name] : undefined;
      const outcome = await (value === undefined
        ? this.undo(accepted, name, runId)
        : this.adopt(accepted, name, value));
      if (outcome.kind === 'pending') pending.push(name);
      if (outcome.kind !== 'refused') continue;
      refused.push({ name, reason: outcome.reason });
      this.log.error(`This member cannot take the group's ${name}: ${outcome.reason}.`);
    }
    await writeAccepted(this.dataDir, accepted);
    return { revision, pending, refused };
  }

  private async adopt(accepted: Accepted, name: string, value: string): Promise<Outcome> {
    const objection = objectionTo(name, value);
    const outcome = objection === null ? await this.offer(accepted, name, value) : refusal(objection);
    const entry = accepted.get(name);
    if (!entry || outcome.kind === 'refused' || entry.value === value) return outcome;
    accepted.set(name, { ...entry, value, staleIn: undefined });
    this.log.info(`Took the group's ${name} ${value}${outcome.kind === 'pending' ? ', for the next start' : ''}.`);
    return outcome;
  }

  private async undo(accepted: Accepted, name: string, runId: string): Promise<Outcome> {
    const entry = accepted.get(name);
    // A Redis that has started since has what the user's configuration says now, which `before` may not be.
    if (entry && (entry.staleIn ?? runId) === runId && ((await this.get(name)) ?? entry.before) !== entry.before) {
      const outcome = await this.set(name, entry.before);
      if (outcome.kind !== 'applied') {
        accepted.set(name, { ...entry, staleIn: runId });
        return { kind: 'pending' };
      }
      this.log.info(`Put ${name} back to ${JSON.stringify(entry.before)}.`);
    }
    accepted.delete(name);
    return { kind: 'applied' };
  }

  /** What Redis had is on disk before it is changed, so an agent that dies in between leaves nothing behind. */
  private async offer(accepted: Accepted, name: string, value: string): Promise<Outcome> {
    const running = await this.get(name);
    if (running === null) return refusal('Redis has no such setting');
    const entry = accepted.get(name);
    if (!entry) await writeAccepted(this.dataDir, accepted.set(name, { value: null, before: running }));
    if (running === value) return { kind: 'applied' };
    return this.set(name, name === CUMULATIVE && entry ? `${entry.before} ${value}` : value);
  }

  private async get(name: string): Promise<string | null> {
    const [reply] = await this.ask([['CONFIG', 'GET', name]]);
    if (!Array.isArray(reply)) throw new Error(describeReply(reply));
    return reply.length === 0 ? null : String(reply[1] ?? '');
  }

  private async set(name: string, value: string): Promise<Outcome> {
    if (name === 'maxmemory') await this.beforeMaxmemory(value);
    const [reply] = await this.ask([['CONFIG', 'SET', name, value]]);
    if (!(reply instanceof Error)) return { kind: 'applied' };
    // BUSY, LOADING and the like say nothing about the value.
    if (!reply.message.startsWith('ERR')) throw new Error(describeReply(reply));
    if (!IMMUTABLE.test(reply.message)) return refusal(reply.message.replace(/^ERR (.*?\) - )?|\.$/g, ''));
    if (isReadAtStart(name)) return { kind: 'pending' };
    return refusal('Redis reads it only when it starts, so it cannot be tried first; put it in your redis.conf');
  }
}

function refusal(reason: string): Outcome {
  return { kind: 'refused', reason };
}

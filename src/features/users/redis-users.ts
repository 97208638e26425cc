import { describeReply, throwIfRefused, type RedisCommand, type RedisReply } from '../../adapters/redis/client.ts';
import type { FeatureContext } from '../feature.ts';

/** What one user is to be. */
export interface UserTarget {
  readonly name: string;
  /** Words for ACL SETUSER. They are sent in order, so the last that Redis accepts is in force. None deletes the user. */
  readonly definitions: readonly (readonly string[])[];
}

export interface UserOutcome {
  /** Redis's reason for refusing the last definition, or null. */
  readonly refusal: string | null;
  /** Redis has refused every definition, and so has changed nothing. */
  readonly isAllRefused: boolean;
}

interface Sent extends UserOutcome {
  readonly definition: string;
  /** The user's line of ACL LIST right afterwards. */
  readonly line: string | undefined;
}

const LIST: RedisCommand = ['ACL', 'LIST'];

function commandsOf({ name, definitions }: UserTarget): RedisCommand[] {
  if (definitions.length === 0) return [['ACL', 'DELUSER', name]];
  return definitions.map((words) => ['ACL', 'SETUSER', name, ...words]);
}

function isRefusalOfRule(reply: RedisReply): reply is Error {
  return reply instanceof Error && reply.message.startsWith('ERR');
}

/**
 * The declared users in one Redis process. Redis rewords rules, each version in its own way. So a user counts as
 * unchanged while ACL LIST shows the line that it showed after the agent last set it.
 */
export class RedisUsers {
  private readonly sent = new Map<string, Sent>();
  /** An agent's user that someone else has defined may lack ACL LIST. Every user is then set again at each call. */
  private mayList = true;

  constructor(private readonly ask: FeatureContext['askRedis']) {}

  /** Makes the users match. The first call sends its commands before it returns, and so ahead of any later ones. */
  async apply(targets: readonly UserTarget[]): Promise<ReadonlyMap<string, UserOutcome>> {
    if (targets.length === 0) return this.sent;
    const lines = this.sent.size > 0 && this.mayList ? this.linesIn((await this.ask([LIST]))[0]) : null;
    const due = targets.filter((target) => {
      const sent = this.sent.get(target.name);
      return !lines || sent?.definition !== JSON.stringify(target.definitions) || sent.line !== lines.get(target.name);
    });
    if (due.length > 0) await this.send(due);
    return this.sent;
  }

  private async send(targets: readonly UserTarget[]): Promise<void> {
    const { mayList } = this;
    const replies = [...(await this.ask([...targets.flatMap(commandsOf), ...(mayList ? [LIST] : [])]))];
    const lines = mayList ? this.linesIn(replies.pop()) : null;
    throwIfRefused(replies.filter((reply) => !isRefusalOfRule(reply)));
    for (const target of targets) {
      const own = replies.splice(0, commandsOf(target).length);
      const reply = own.at(-1);
      this.sent.set(target.name, {
        definition: JSON.stringify(target.definitions),
        line: lines?.get(target.name),
        refusal: isRefusalOfRule(reply) ? describeReply(reply).replace(/^ERR |\.$/g, '') : null,
        isAllRefused: own.every(isRefusalOfRule),
      });
    }
  }

  private linesIn(reply: RedisReply): Map<string, string> | null {
    if (reply instanceof Error && reply.message.startsWith('NOPERM')) this.mayList = false;
    if (!this.mayList) return null;
    throwIfRefused([reply]);
    return new Map((reply as string[]).map((line) => [line.split(' ', 2)[1] ?? '', line]));
  }
}

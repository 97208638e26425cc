/** Keeps the source from taking writes, in whichever ways it allows, and can undo that. */
import { describeError } from '../../base/errors.ts';
import { FENCED, NO_USER } from '../../core/model/redis.ts';
import { configValue, infoField, type RedisCommand } from '../../adapters/redis/client.ts';
import { CONNECTION_NAME } from '../../adapters/redis/handshake.ts';
import { UNLISTED_PORT } from '../../adapters/redis/source-link.ts';
import type { Remote, Source } from './source.ts';

const MIN_REPLICAS = 'min-replicas-to-write';
const MAX_LAG = 'min-replicas-max-lag';

/** What is left to a source that can be paused but not fenced. */
const LAST_PAUSE_MS = 3_600_000;

export class Hold {
  /** Writes wait, for a limited time. */
  paused = false;
  /** Writes are refused until someone says otherwise, so no delay of ours can let one in. */
  fenced = false;
  /** What undoes each change, noted before the change is sent. */
  private readonly undo = new Map<Remote, RedisCommand[]>();
  private readonly replicas: Remote[] = [];

  constructor(
    private readonly source: Source,
    private readonly primary: Remote,
    private readonly say: (line: string) => void,
  ) {}

  /** Whether the source is the primary of another group of ours. */
  async hasAgent(): Promise<boolean> {
    return configValue((await this.primary.send(['CONFIG', 'GET', 'masteruser']))[0]) === NO_USER;
  }

  /** Before Redis 7, a script's writes ignore `min-replicas-to-write`. */
  async hasScriptsThatPassFence(): Promise<boolean> {
    const info = String((await this.primary.ask(['INFO']))[0]);
    return parseInt(infoField(info, 'redis_version')) < 7 && infoField(info, 'number_of_cached_scripts') !== '0';
  }

  async mayFence(): Promise<boolean> {
    const value = configValue((await this.primary.send(['CONFIG', 'GET', MIN_REPLICAS]))[0]);
    return value !== '' && (await this.primary.send(['CONFIG', 'SET', MIN_REPLICAS, value]))[0] === 'OK';
  }

  /** A replica minds the fence only once it is promoted, so a failover of the source opens no new way for writes. */
  async fenceReplicas(): Promise<void> {
    const [info] = await this.primary.ask(['INFO', 'replication']);
    for (const [, host = '', port] of String(info).matchAll(/^slave\d+:ip=(.*?),port=(\d+)/gm)) {
      if (Number(port) !== UNLISTED_PORT) this.replicas.push(this.source.redis({ host, port: Number(port) }));
    }
    const fenceOrWarn = (replica: Remote): Promise<void> =>
      this.fenceOne(replica).catch((error: unknown) => {
        this.say(`A replica of the source would take writes if it were promoted (${describeError(error)}).`);
      });
    await Promise.all(this.replicas.map(fenceOrWarn));
  }

  async pause(durationMs: number): Promise<void> {
    const before = this.undo.get(this.primary) ?? [];
    this.undo.set(this.primary, [...before, ['CLIENT', 'UNPAUSE']]);
    this.paused = (await this.primary.send(['CLIENT', 'PAUSE', Math.ceil(durationMs), 'WRITE']))[0] === 'OK';
    if (!this.paused) this.undo.set(this.primary, before);
  }

  async fence(): Promise<void> {
    await this.fenceOne(this.primary);
    this.fenced = true;
  }

  async isStillFenced(): Promise<boolean> {
    const [value, info] = await this.primary.ask(['CONFIG', 'GET', MIN_REPLICAS], ['INFO', 'replication']);
    return configValue(value) === String(FENCED) && infoField(String(info), 'role') === 'master';
  }

  /** Gives what is left to do by hand. */
  async release(): Promise<string[]> {
    const results = await Promise.all(
      [...this.undo].map(([remote, commands]) =>
        (commands.length > 0 ? remote.ask(...commands) : Promise.resolve()).then(
          () => [],
          () => [describeUndo(remote, commands)],
        ),
      ),
    );
    return results.flat();
  }

  /** For whoever has to undo it by hand. */
  get undoing(): string[] {
    return [...this.undo].flatMap(([remote, commands]) => (commands.length > 0 ? describeUndo(remote, commands) : []));
  }

  /** Makes the hold last, and has the source's clients look for a primary again. */
  async finish(): Promise<void> {
    if (this.paused && !this.fenced) await this.pause(LAST_PAUSE_MS);
    // Before the pause ends, so that held writes are dropped with their connections.
    await this.disconnectClients().catch((error: unknown) => {
      this.say(`The source's clients are still connected (${describeError(error)}).`);
    });
    if (!this.fenced) return;
    if (this.paused) await this.primary.send(['CLIENT', 'UNPAUSE']);
    for (const remote of this.undo.keys()) {
      await remote.ask(['CONFIG', 'REWRITE']).catch((error: unknown) => {
        this.say(`A restart would let the source take writes again (${describeError(error)}).`);
      });
    }
  }

  close(): void {
    for (const replica of this.replicas) replica.close();
  }

  private async fenceOne(remote: Remote): Promise<void> {
    const replies = await remote.ask(['CONFIG', 'GET', MIN_REPLICAS], ['CONFIG', 'GET', MAX_LAG]);
    const [minReplicas = '', maxLag] = replies.map(configValue);
    const set = (name: string, value: string | number): RedisCommand => ['CONFIG', 'SET', name, value];
    // A lag of 0 turns the fence off.
    const lag = (seconds: number): RedisCommand[] => (maxLag === '0' ? [set(MAX_LAG, seconds)] : []);
    this.undo.set(remote, [set(MIN_REPLICAS, minReplicas), ...lag(0), ...(this.undo.get(remote) ?? [])]);
    await remote.ask(...lag(10), set(MIN_REPLICAS, FENCED));
  }

  /** An agent that lost its connection would steer its Redis anew, and so lift the fence. */
  private async disconnectClients(): Promise<void> {
    if (!(await this.hasAgent())) {
      await this.primary.ask(['CLIENT', 'KILL', 'TYPE', 'normal'], ['CLIENT', 'KILL', 'TYPE', 'pubsub']);
      return;
    }
    const lists = await this.primary.ask(['CLIENT', 'LIST', 'TYPE', 'normal'], ['CLIENT', 'LIST', 'TYPE', 'pubsub']);
    const others = [...lists.join('\n').matchAll(/^id=(\d+) .*? name=(\S*)/gm)].filter(
      ([, , name]) => name !== CONNECTION_NAME,
    );
    await this.primary.ask(...others.map(([, id = '']): RedisCommand => ['CLIENT', 'KILL', 'ID', id]));
  }
}

function describeUndo({ address }: Remote, commands: readonly RedisCommand[]): string {
  return `  on ${address}: ${commands.map((command) => command.join(' ')).join('; ')}`;
}

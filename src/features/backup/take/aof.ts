/**
 * Finds and opens the append-only files of a primary. Each incremental file holds one replication history, since a full
 * resync starts new files. So an open file may always be read to its end, but the next file may be opened only if Redis
 * has been the same primary throughout.
 */
import { open, readFile, type FileHandle } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { describeError, UserError } from '../../../base/errors.ts';
import { splitWords } from '../../../adapters/redis-conf/conf-syntax.ts';
import type { InfoReader, RedisSession } from '../../../adapters/redis/session.ts';

export interface AofManifest {
  readonly base: string;
  readonly increments: readonly { readonly name: string; readonly seq: number }[];
}

/** The stream cannot continue without a gap. The worker ends, and the agent starts a new stream. */
export class BrokenStreamError extends Error {}

export class Aof {
  private constructor(
    private readonly session: RedisSession,
    private readonly dir: string,
    private readonly manifest: string,
    private readonly runId: string,
    private replId: string,
  ) {}

  /**
   * Gives null while Redis rewrites its files: after a full resync, they hold the old data until the rewrite is done.
   */
  static async find(session: RedisSession, dataDir: string, runId: string): Promise<Aof | null> {
    const info = await session.info();
    const dirName = await session.config('appenddirname');
    const refuse = (lack: string, remedy: string): UserError =>
      new UserError(`Continuous backup needs ${lack}.`, `${remedy}, or turn AUTOPILOT_BACKUP_CONTINUOUS off.`);
    if (!dirName) throw refuse(`Redis 7 or later, and this is ${info('redis_version')}`, 'Upgrade Redis');
    if (info('aof_enabled') !== '1') throw refuse('the append-only file', 'Set `appendonly yes`');
    if ((await session.config('aof-use-rdb-preamble')) !== 'yes') {
      throw refuse('an append-only file that starts with an RDB', 'Set `aof-use-rdb-preamble yes`');
    }
    if (isRewriting(info)) return null;

    const manifest = `${await session.config('appendfilename')}.manifest`;
    const aof = new Aof(session, join(dataDir, dirName), manifest, runId, info('master_replid'));
    await aof.checkHistory();
    // The base must be a plain RDB, or else it is rewritten. A base that Redis took over from an older release, or from
    // a user's dump.rdb, may have commands after its RDB.
    if (info('aof_last_bgrewrite_status') === 'ok' && (await aof.list()).base.endsWith('.rdb')) return aof;
    await aof.rewrite();
    if (info('aof_last_bgrewrite_status') === 'ok') return null;
    throw new UserError('Redis could not rewrite its append-only file.', 'Its own log says why.');
  }

  async list(): Promise<AofManifest> {
    const text = await readFile(join(this.dir, this.manifest), 'utf8').catch((error: unknown) => {
      throw new UserError(
        `Cannot read the append-only file: ${describeError(error)}.`,
        "Give the agent Redis's data directory as --data-dir, and let it read there.",
      );
    });
    const files = text.split('\n').map((line) => {
      const words = splitWords(line) ?? [];
      const field = (key: string): string =>
        words[words.findIndex((word, at) => word === key && at % 2 === 0) + 1] ?? '';
      return { name: field('file'), seq: Number(field('seq')), type: field('type') };
    });
    return {
      base: files.find(({ type }) => type === 'b')?.name ?? '',
      increments: files.filter(({ type }) => type === 'i'),
    };
  }

  /** The handle stays readable after Redis has deleted the file. */
  open(name: string): Promise<FileHandle> {
    return open(join(this.dir, basename(name)));
  }

  /** Throws a `BrokenStreamError` unless every file listed before this call continues the same history. */
  async checkHistory(): Promise<void> {
    const info = await this.session.info();
    if (info('run_id') !== this.runId) throw new BrokenStreamError('Redis has restarted');
    if (info('aof_enabled') !== '1') throw new BrokenStreamError('the append-only file was turned off');
    // A new replication id means a promotion only if there is a previous id too. The first replica to attach also
    // changes the id.
    const promoted = info('master_replid') !== this.replId && !/^0+$/.test(info('master_replid2'));
    if (info('role') !== 'master' || promoted) throw new BrokenStreamError('Redis has been a replica');
    this.replId = info('master_replid');
  }

  async rewrite(): Promise<void> {
    if (!isRewriting(await this.session.info())) await this.session.ask('BGREWRITEAOF');
  }
}

function isRewriting(info: InfoReader): boolean {
  return info('aof_rewrite_in_progress') === '1' || info('aof_rewrite_scheduled') === '1';
}

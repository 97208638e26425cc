/** Reads all that a restore needs, and checks it, before any Redis is touched. */
import { createWriteStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { describeError } from '../../../base/errors.ts';
import { urlOf, type Bucket } from '../bucket/bucket.ts';
import type { Entry } from '../format/catalog.ts';
import { segmentKey, segmentNumber, streamFolder, type Segment } from '../format/layout.ts';
import { Damage, getManifest, getRdb, getSegment, type Piece } from '../format/objects.ts';
import { counter, type Tell } from '../progress.ts';
import { CommandFilter } from './commands.ts';

const READ_AHEAD = 8;

/** A backup, and for a base how far into its stream to go. */
export interface Point {
  readonly entry: Entry;
  readonly untilMs: number;
}

/** Files that make one state: an RDB, and commands to run on it. */
export interface State {
  readonly rdb: string;
  readonly commands: { readonly file: string; readonly bytes: number } | null;
}

export type Fetched =
  | { readonly kind: 'whole'; readonly state: State; readonly atMs: number }
  /** The backup is good up to `wholeUntilMs`, which is before its own time if it is of no use at all. */
  | { readonly kind: 'damaged'; readonly damage: Damage; readonly wholeUntilMs: number };

/** With no `dir` it only checks. */
export async function fetchPoint(bucket: Bucket, point: Point, dir: string | null, tell: Tell): Promise<Fetched> {
  const { entry } = point;
  const [rdb, file] = dir === null ? [devNull, devNull] : [join(dir, 'base.rdb'), join(dir, 'commands')];
  const reached = { atMs: -Infinity, wholeUntilMs: -Infinity };
  try {
    const manifest = await getManifest(bucket, entry);
    await getRdb(
      bucket,
      entry,
      manifest,
      createWriteStream(rdb, { highWaterMark: 1 << 20 }),
      counter(tell, `Reading ${entry.id}`, manifest.bytes),
    );
    if (manifest.firstSegment === undefined) return { kind: 'whole', state: { rdb, commands: null }, atMs: entry.atMs };

    const output = await open(file, 'w');
    const filter = new CommandFilter();
    const count = counter(tell, 'Reading the writes that followed');
    try {
      for await (const { url, pieces } of readStream(bucket, point, manifest.firstSegment, reached)) {
        for (const { data } of pieces) count(data.length);
        await output.writeFile(Buffer.concat(pieces.flatMap(({ data }) => keep(filter, data, url))));
        reached.atMs = pieces.at(-1)?.atMs ?? reached.atMs;
      }
    } finally {
      await output.close();
    }
    return { kind: 'whole', state: { rdb, commands: { file, bytes: filter.wholeBytes } }, atMs: reached.atMs };
  } catch (error) {
    if (error instanceof Damage) return { kind: 'damaged', damage: error, wholeUntilMs: reached.wholeUntilMs };
    throw error;
  }
}

function keep(filter: CommandFilter, data: Buffer, url: string): Buffer[] {
  try {
    return filter.push(data);
  } catch (error) {
    throw new Damage(url, describeError(error));
  }
}

/** Before each segment, it notes the latest time that could be restored without that segment. */
async function* readStream(
  bucket: Bucket,
  { entry, untilMs }: Point,
  first: number,
  reached: { readonly atMs: number; wholeUntilMs: number },
): AsyncGenerator<{ url: string; pieces: Piece[] }> {
  const listed = entry.segments.filter(({ index }) => index >= first);
  const gap = listed.findIndex(({ index }, at) => index !== first + at);
  const run = gap < 0 ? listed : listed.slice(0, gap);
  const needed = run.filter(({ fromMs }) => fromMs <= untilMs);

  const start = (segment: Segment): Promise<Piece[]> => {
    const reading = getSegment(bucket, entry, segment);
    // Its failure is met when its turn comes.
    reading.catch(() => undefined);
    return reading;
  };
  const ahead = needed.slice(0, READ_AHEAD).map(start);
  for (const [at, segment] of needed.entries()) {
    reached.wholeUntilMs = Math.min(reached.atMs, segment.fromMs - 1);
    const pieces = (await ahead.shift()) ?? [];
    ahead.push(...needed.slice(at + READ_AHEAD, at + READ_AHEAD + 1).map(start));
    yield { url: urlOf(bucket, segmentKey(entry, segment)), pieces: pieces.filter(({ atMs }) => atMs <= untilMs) };
  }

  reached.wholeUntilMs = reached.atMs;
  const stoppedByGap = gap >= 0 && needed.length === run.length && (run.at(-1)?.toMs ?? 0) < untilMs;
  if (stoppedByGap || reached.atMs < entry.atMs) {
    throw new Damage(urlOf(bucket, `${streamFolder(entry)}${segmentNumber(first + run.length)}-*`), 'it is missing');
  }
}

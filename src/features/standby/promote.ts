/** The cut-over from the source to its standby. */
import { setTimeout as sleep } from 'node:timers/promises';
import { awaitWritable, requestMove } from '../../client/requests.ts';
import { awaitRecord, requireRecord, updateRecord } from '../../client/record.ts';
import { describeError, UserError } from '../../base/errors.ts';
import type { GroupRecord, Request } from '../../core/model/record.ts';
import type { Settings } from '../../config/schema.ts';
import type { Store } from '../../adapters/store/store.ts';
import { SourceWriteBlock } from './write-block.ts';
import { SourceLocator, type SourceLocation } from './locator.ts';
import { awaitCatchUp, awaitNoWrites, progressOf, tookWrites, type SourceProgress } from './progress.ts';
import type { RemoteServer } from './remote-server.ts';
import { removeFromSentinels } from './remove-from-sentinels.ts';
import { sourceOf, type SourceConnector } from './source.ts';

/**
 * How long the source's Sentinels or agents are assumed to take to act, if no Sentinel gives its
 * `down-after-milliseconds`.
 */
const DEFAULT_REACTION_MS = 2000;

export interface PromoteOptions {
  readonly force: boolean;
  readonly despiteDifferences: boolean;
  readonly removeFromSentinels: boolean;
  readonly timeoutMs: number;
  /** Gives a signal that aborts after `timeoutMs`, or on Ctrl-C. */
  readonly deadline: () => AbortSignal;
  readonly print: (line: string) => void;
}

/** The store failed after the request may have been written, so the group may or may not be promoted. */
class PromotionInDoubtError extends UserError {}

export async function promote(settings: Settings, store: Store, options: PromoteOptions): Promise<void> {
  const { record } = requireRecord(store, await store.read());
  if (!record.standby) {
    throw new UserError(`The group ${settings.group} is not a standby.`, 'It needs no promotion.');
  }
  if (record.state !== 'serving' || record.request) {
    const what = record.request ? `A ${record.request.kind} is pending` : 'The standby is electing its primary';
    throw new UserError(`${what}.`, 'Wait for that to end, and try again. See `redis-autopilot status`.');
  }
  if (options.force) {
    const promoted = await takeOver(store, {}, options.deadline());
    options.print('The source was left alone: writes that had not arrived are missing, and it must take no more.');
    return announce(store, promoted, options);
  }
  const source = sourceOf(settings);
  if (!source) {
    throw new UserError(
      'This command does not know where the source is.',
      "Give it the members' AUTOPILOT_STANDBY_OF and password. If the source is gone, add --force.",
    );
  }
  if (options.removeFromSentinels && source.url.kind !== 'sentinel') {
    throw new UserError(
      `--remove-from-sentinels needs Sentinels, and the source is ${settings.standbyOf}.`,
      'Leave it out, or give --standby-of a sentinel:// URL.',
    );
  }
  const location = await locate(source);
  const primary = source.redis(location.endpoint);
  const block = new SourceWriteBlock(source, primary, options.print);
  try {
    const progress = await progressOf(primary).catch(throwUnreachable);
    await awaitCatchUp(record, progress, options.despiteDifferences, options.deadline());
    await cutOver(store, source, location, primary, block, options);
  } finally {
    block.close();
    primary.close();
  }
}

async function cutOver(
  store: Store,
  source: SourceConnector,
  at: SourceLocation,
  primary: RemoteServer,
  block: SourceWriteBlock,
  options: PromoteOptions,
): Promise<void> {
  const { print } = options;
  let last: SourceProgress;
  let promoted: GroupRecord;
  try {
    last = await stopWrites(at, primary, block, options);
    print(`The source ${primary.address} stands at offset ${last.offset}.`);
    if (block.fenced)
      print(['Should the group stay a standby and this command die, run:', ...block.undoInstructions].join('\n'));
    promoted = await takeOver(
      store,
      { replId: last.replId, offset: last.offset, despiteDifferences: options.despiteDifferences },
      options.deadline(),
    );
  } catch (error) {
    throw await rollBack(error, block);
  }

  // The Sentinels go first, since the source's clients ask them as soon as they are disconnected.
  if (options.removeFromSentinels) await removeFromSentinels(source, print);
  let writesStopped = false;
  try {
    await block.finish();
    writesStopped = block.fenced ? await block.isStillFenced() : !tookWrites(last, await progressOf(primary));
  } catch (error) {
    print(`The source is lost from view: ${describeError(error)}`);
  }
  if (writesStopped && block.fenced) print('The source refuses writes.');
  else if (writesStopped && block.paused)
    print('The source cannot be made to refuse writes, and holds them for an hour: stop it.');
  else if (writesStopped) print('The source would still take writes: keep its clients away from it.');
  await announce(store, promoted, options);
  if (writesStopped) return;
  throw new UserError(
    `The group is promoted, but the source may have taken writes after offset ${last.offset}.`,
    'Stop its clients now, and compare the data.',
  );
}

async function stopWrites(
  at: SourceLocation,
  primary: RemoteServer,
  block: SourceWriteBlock,
  options: PromoteOptions,
): Promise<SourceProgress> {
  const [hasAgent, hasScripts] = [await block.hasAgent(), await block.hasScriptsThatPassFence()];
  if (hasScripts)
    options.print('The source runs scripts, which before Redis 7 write through a fence, so it gets none.');
  const mayFence = !hasScripts && (await block.probeFence());
  const reactionMs = at.downAfterMs || DEFAULT_REACTION_MS;
  if (mayFence && !hasAgent) await block.fenceReplicas();
  // A source that may have Sentinels gets only a short pause. A pause blocks a Sentinel's hello messages and the pings
  // queued behind them, so a long one would start a failover.
  if (mayFence && !hasAgent) await block.pause(reactionMs / 2);
  else if (hasAgent || at.downAfterMs === null) await block.pause(reactionMs + 2 * options.timeoutMs);
  if (mayFence) await block.fence();

  if (!block.paused && !block.fenced) {
    options.print(
      'The source does not allow pausing its writes. Stop its clients: waiting for its offset to stand still.',
    );
    return awaitNoWrites(primary, options.deadline());
  }
  if (!block.paused) options.print('The source does not allow pausing its writes, so it refuses them from now on.');
  if (hasAgent && block.fenced) {
    await sleep(reactionMs);
    if (!(await block.isStillFenced())) {
      throw new UserError(
        'The source is a redis-autopilot group, and its agent keeps it open for writes.',
        "Run `redis-autopilot pause` on the source's group first.",
      );
    }
  }
  return progressOf(primary);
}

/**
 * Gives the first record in which the group is no standby. Any error but `PromotionInDoubtError` means that the group
 * stays a standby.
 */
async function takeOver(
  store: Store,
  last: Pick<Request, 'replId' | 'offset' | 'despiteDifferences'>,
  signal: AbortSignal,
): Promise<GroupRecord> {
  // No request is placed after an interruption, since the primary could carry it out before it is withdrawn.
  if (signal.aborted) throw new UserError('The promotion was interrupted.', 'Run it again when you are ready.');
  let failure: unknown = new UserError('An election came between.', 'Try again.');
  try {
    const { record } = await requestMove(store, { kind: 'promote', to: null, ...last }, signal);
    if (!record.standby) return record;
  } catch (error) {
    failure = error;
  }
  // The record is written even if it holds no request, so that no earlier write of this command can land later.
  const record = await updateRecord(store, ({ request }) => ({
    request: request?.kind === 'promote' ? null : request,
  })).catch((error: unknown) => {
    throw new PromotionInDoubtError(
      `Whether the group is promoted is unknown: ${describeError(error)}`,
      'See `redis-autopilot status` once the store is back.',
    );
  });
  if (!record.standby) return record;
  if (!signal.aborted) throw failure;
  throw new UserError('The standby did not take over in time.', 'See `redis-autopilot status`.');
}

async function rollBack(error: unknown, block: SourceWriteBlock): Promise<UserError> {
  const { message, remedy } =
    error instanceof UserError
      ? error
      : { message: `The promotion failed: ${describeError(error)}`, remedy: 'Try again.' };
  if (error instanceof PromotionInDoubtError) {
    const held = block.undoInstructions.length > 0 ? ['The source stays held. If the group stays a standby, run:'] : [];
    return new UserError(message, [remedy, ...held, ...block.undoInstructions].join('\n'));
  }
  const left = await block.release();
  const state = left.length > 0 ? ['The source could not be resumed. Run:', ...left] : ['The source is as it was.'];
  return new UserError(message, [`${remedy} The group is still a standby.`, ...state].join('\n'));
}

async function announce(store: Store, promoted: GroupRecord, { deadline, print }: PromoteOptions): Promise<void> {
  const signal = deadline();
  const serves = ({ state }: GroupRecord): boolean => state === 'serving';
  const record = serves(promoted) ? promoted : await awaitRecord(store, promoted, serves, signal);
  if (!record) throw new UserError('The group is promoted, but has no primary yet.', 'See `redis-autopilot status`.');
  print(`The group is promoted: ${record.primary?.name} is the primary, in epoch ${record.epoch}.`);
  if (record.lossyEpoch === record.epoch) print('Its election was lossy: the last writes may be only on the source.');
  const reached = await awaitWritable(record, signal);
  print(reached ? 'It takes writes.' : 'Its agent is out of reach from here, so whether it takes writes is unknown.');
}

async function locate(source: SourceConnector): Promise<SourceLocation> {
  const locator = new SourceLocator(source);
  try {
    return await locator.locate().catch(throwUnreachable);
  } finally {
    locator.close();
  }
}

function throwUnreachable(error: unknown): never {
  if (error instanceof UserError) throw error;
  throw new UserError(
    `Cannot ask the source: ${describeError(error)}`,
    'Check the standby settings. If the source is gone for good: redis-autopilot promote --force',
  );
}

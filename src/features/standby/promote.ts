/** The cut-over from the source to its standby. */
import { setTimeout as sleep } from 'node:timers/promises';
import { awaitRecord, awaitWritable, requestMove, requireRecord, update } from '../../client/requests.ts';
import { describeError, UserError } from '../../base/errors.ts';
import type { GroupRecord, Request } from '../../core/model/record.ts';
import type { Settings } from '../../config/schema.ts';
import type { Store } from '../../adapters/store/store.ts';
import { Hold } from './hold.ts';
import { Locator, type Location } from './locator.ts';
import { awaitCloseBehind, awaitStillness, progressOf, tookWrites, type Progress } from './progress.ts';
import { sourceOf, type Remote, type Source } from './source.ts';

/** Where nothing says how long the source's Sentinels or agents take to act. */
const USUAL_PATIENCE_MS = 2000;

export interface PromoteOptions {
  readonly force: boolean;
  readonly despiteDifferences: boolean;
  readonly timeoutMs: number;
  /** Gives a signal that aborts after `timeoutMs`, or on Ctrl-C. */
  readonly deadline: () => AbortSignal;
  readonly say: (line: string) => void;
}

/** The store has failed with the request out, so the group may or may not be promoted. */
class InDoubt extends UserError {}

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
    options.say('The source was left alone: writes that had not arrived are missing, and it must take no more.');
    return announce(store, promoted, options);
  }
  const source = sourceOf(settings);
  if (!source) {
    throw new UserError(
      'This command does not know where the source is.',
      "Give it the members' AUTOPILOT_STANDBY_OF and password. If the source is gone, add --force.",
    );
  }
  const location = await locate(source);
  const primary = source.redis(location.endpoint);
  const hold = new Hold(source, primary, options.say);
  try {
    const progress = await progressOf(primary).catch(outOfReach);
    await awaitCloseBehind(record, progress, options.despiteDifferences, options.deadline());
    await cutOver(store, location, primary, hold, options);
  } finally {
    hold.close();
    primary.close();
  }
}

async function cutOver(
  store: Store,
  at: Location,
  primary: Remote,
  hold: Hold,
  options: PromoteOptions,
): Promise<void> {
  const { say } = options;
  let last: Progress;
  let promoted: GroupRecord;
  try {
    last = await stopWrites(at, primary, hold, options);
    say(`The source ${primary.address} stands at offset ${last.offset}.`);
    if (hold.fenced) say(['Should the group stay a standby and this command die, run:', ...hold.undoing].join('\n'));
    promoted = await takeOver(
      store,
      { replId: last.replId, offset: last.offset, despiteDifferences: options.despiteDifferences },
      options.deadline(),
    );
  } catch (error) {
    throw await giveUp(error, hold);
  }

  let sealed = false;
  try {
    await hold.finish();
    sealed = hold.fenced ? await hold.isStillFenced() : !tookWrites(last, await progressOf(primary));
  } catch (error) {
    say(`The source is lost from view: ${describeError(error)}`);
  }
  if (sealed && hold.fenced) say('The source refuses writes.');
  else if (sealed && hold.paused)
    say('The source cannot be made to refuse writes, and holds them for an hour: stop it.');
  else if (sealed) say('The source would still take writes: keep its clients away from it.');
  await announce(store, promoted, options);
  if (sealed) return;
  throw new UserError(
    `The group is promoted, but the source may have taken writes after offset ${last.offset}.`,
    'Stop its clients now, and compare the data.',
  );
}

async function stopWrites(at: Location, primary: Remote, hold: Hold, options: PromoteOptions): Promise<Progress> {
  const [hasAgent, hasScripts] = [await hold.hasAgent(), await hold.hasScriptsThatPassFence()];
  if (hasScripts) options.say('The source runs scripts, which before Redis 7 write through a fence, so it gets none.');
  const mayFence = !hasScripts && (await hold.mayFence());
  const patienceMs = at.downAfterMs || USUAL_PATIENCE_MS;
  if (mayFence && !hasAgent) await hold.fenceReplicas();
  // A pause holds a Sentinel's greetings, and its pings behind them, so a long one would start a failover.
  if (mayFence && !hasAgent) await hold.pause(patienceMs / 2);
  else if (hasAgent || at.downAfterMs === null) await hold.pause(patienceMs + 2 * options.timeoutMs);
  if (mayFence) await hold.fence();

  if (!hold.paused && !hold.fenced) {
    options.say(
      'The source does not allow pausing its writes. Stop its clients: waiting for its offset to stand still.',
    );
    return awaitStillness(primary, options.deadline());
  }
  if (!hold.paused) options.say('The source does not allow pausing its writes, so it refuses them from now on.');
  if (hasAgent && hold.fenced) {
    await sleep(patienceMs);
    if (!(await hold.isStillFenced())) {
      throw new UserError(
        'The source is a redis-autopilot group, and its agent keeps it open for writes.',
        "Run `redis-autopilot pause` on the source's group first.",
      );
    }
  }
  return progressOf(primary);
}

/** Gives the first record in which the group is no standby. Any error but `InDoubt` means that it will stay one. */
async function takeOver(
  store: Store,
  last: Pick<Request, 'replId' | 'offset' | 'despiteDifferences'>,
  signal: AbortSignal,
): Promise<GroupRecord> {
  // A request that is placed only to be withdrawn may be carried out in between.
  if (signal.aborted) throw new UserError('The promotion was interrupted.', 'Run it again when you are ready.');
  let failure: unknown = new UserError('An election came between.', 'Try again.');
  try {
    const { record } = await requestMove(store, { kind: 'promote', to: null, ...last }, signal);
    if (!record.standby) return record;
  } catch (error) {
    failure = error;
  }
  // Always a write, so that no earlier one of ours can land later.
  const record = await update(store, ({ request }) => ({
    request: request?.kind === 'promote' ? null : request,
  })).catch((error: unknown) => {
    throw new InDoubt(
      `Whether the group is promoted is unknown: ${describeError(error)}`,
      'See `redis-autopilot status` once the store is back.',
    );
  });
  if (!record.standby) return record;
  if (!signal.aborted) throw failure;
  throw new UserError('The standby did not take over in time.', 'See `redis-autopilot status`.');
}

async function giveUp(error: unknown, hold: Hold): Promise<UserError> {
  const { message, remedy } =
    error instanceof UserError
      ? error
      : { message: `The promotion failed: ${describeError(error)}`, remedy: 'Try again.' };
  if (error instanceof InDoubt) {
    const held = hold.undoing.length > 0 ? ['The source stays held. If the group stays a standby, run:'] : [];
    return new UserError(message, [remedy, ...held, ...hold.undoing].join('\n'));
  }
  const left = await hold.release();
  const state = left.length > 0 ? ['The source could not be resumed. Run:', ...left] : ['The source is as it was.'];
  return new UserError(message, [`${remedy} The group is still a standby.`, ...state].join('\n'));
}

async function announce(store: Store, promoted: GroupRecord, { deadline, say }: PromoteOptions): Promise<void> {
  const signal = deadline();
  const serves = ({ state }: GroupRecord): boolean => state === 'serving';
  const record = serves(promoted) ? promoted : await awaitRecord(store, promoted, serves, signal);
  if (!record) throw new UserError('The group is promoted, but has no primary yet.', 'See `redis-autopilot status`.');
  say(`The group is promoted: ${record.primary?.name} is the primary, in epoch ${record.epoch}.`);
  if (record.lossyEpoch === record.epoch) say('Its election was lossy: the last writes may be only on the source.');
  const reached = await awaitWritable(record, signal);
  say(reached ? 'It takes writes.' : 'Its agent is out of reach from here, so whether it takes writes is unknown.');
}

async function locate(source: Source): Promise<Location> {
  const locator = new Locator(source);
  try {
    return await locator.locate().catch(outOfReach);
  } finally {
    locator.close();
  }
}

function outOfReach(error: unknown): never {
  if (error instanceof UserError) throw error;
  throw new UserError(
    `Cannot ask the source: ${describeError(error)}`,
    'Check the standby settings. If the source is gone for good: redis-autopilot promote --force',
  );
}

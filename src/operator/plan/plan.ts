/** From what was seen of a group to what is to be written. It does no I/O and remembers nothing. */
import * as z from 'zod';
import { describeError, UserError } from '../../base/errors.ts';
import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import type { Write } from '../cluster/writes.ts';
import { redisImageOf, specSchema } from '../resource/spec.ts';
import type { Status } from '../resource/status.ts';
import { checkImage } from './image-check.ts';
import { followDeletionPolicy, generatePassword, growVolumes, guardResource } from './kept.ts';
import { nextSetting } from './live-settings.ts';
import { objectionToSpec } from './objections.ts';
import { stalled, step, waiting, type Outcome } from './outcome.ts';
import { applyObjects, nameTakenBy, scaleTo } from './owned.ts';
import { nextMove } from './rollout.ts';
import { Situation, type Sight } from './situation.ts';
import { factsOf } from './status.ts';

export interface Plan extends Outcome {
  /** The fields of the status that are known anew. */
  readonly facts: Status;
  readonly isAvailable: boolean;
}

/** `defaultImage` is for a new group that names no agent. */
export function planFor(sight: Sight, defaultImage: string, nowMs: number): Plan {
  const { metadata, spec: given, status } = sight.resource;
  const { name, namespace } = metadata;
  const unreadable = (outcome: Outcome): Plan => ({ ...outcome, facts: {}, isAvailable: false });
  const parsed = specSchema.safeParse(given ?? {});
  if (!parsed.success) return unreadable(stalled('InvalidSpec', z.prettifyError(parsed.error)));
  const group = {
    name,
    namespace,
    spec: { ...parsed.data, image: parsed.data.image ?? status?.image ?? defaultImage },
  };

  try {
    const situation = new Situation(sight, group, nowMs);
    const facts = { ...factsOf(situation), selector: `${GROUP_LABEL}=${name}` };
    const held = hold(situation, facts.dataVersion);
    const { verdict, writes } = held ?? advance(situation);
    return {
      verdict,
      writes: [...protect(situation), ...writes],
      facts: held ? facts : { ...facts, image: group.spec.image, redisImage: redisImageOf(group) },
      isAvailable: situation.primary?.inSync ?? false,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const objects = sight.objects.filter(({ kind }) => kind !== 'Lease');
    const writes = protect(new Situation({ ...sight, objects }, group, nowMs));
    return unreadable({ ...stalled('RecordUnreadable', describeError(error)), writes });
  }
}

/** What protects the data is followed even while all else is held. */
function protect(situation: Situation): Write[] {
  return [...guardResource(situation), ...followDeletionPolicy(situation)];
}

/** Why none of the spec is to be applied for now, if so. */
function hold(situation: Situation, dataVersion: string | undefined): Outcome | null {
  const { group, record, statefulSet } = situation;
  // The record is then another group's too.
  if (statefulSet && !situation.isOurs(statefulSet)) return nameTakenBy(statefulSet);
  // A pause that a person made with the command line is theirs to end.
  const pausedBySpec = record !== null && Reflect.get(record, 'pausedBySpec') === true;
  if (group.spec.paused) {
    const message = 'No failover happens, and the operator changes nothing, while spec.paused is true.';
    if (!record || record.paused) return waiting('Paused', message);
    return step('Paused', message, situation.amend({ paused: true, pausedBySpec: true }));
  }
  if (pausedBySpec)
    return step('Resumed', 'Failover is on again.', situation.amend({ paused: false, pausedBySpec: undefined }));

  const objection = objectionToSpec(situation);
  return objection
    ? stalled('InvalidSpec', `${objection} Nothing has been changed.`)
    : checkImage(situation, dataVersion);
}

function advance(situation: Situation): Outcome {
  const applying = applyObjects(situation);
  if (applying?.verdict.state === 'stalled') return applying;
  const { verdict, writes } = applying ?? steer(situation);
  // Growth goes last, since a storage class may refuse it, and that must hold up nothing else.
  return { verdict, writes: [...generatePassword(situation), ...writes, ...growVolumes(situation)] };
}

function steer(situation: Situation): Outcome {
  const { record, group, primary } = situation;
  if (record?.paused) return waiting('Paused', 'Someone ran `redis-autopilot pause`. The operator waits for `resume`.');
  const move = nextMove(situation, (replicas) => scaleTo(situation, replicas));
  if (move && move.writes.length > 0) return move;
  // A setting does not wait for a rollout, as it may be what a member needs to come back.
  const setting = nextSetting(situation);
  if (move) return { verdict: move.verdict, writes: setting?.writes ?? [] };
  if (setting) return setting;

  const { replicas } = group.spec;
  const [reason, message] =
    replicas === 0
      ? ['ScaledToZero', 'The group has no members.']
      : [
          record?.standby ? 'Standby' : 'Ready',
          `${primary?.name} is the primary, and ${replicas} of ${replicas} members are in sync.`,
        ];
  return { verdict: { state: 'ready', reason, message }, writes: [] };
}

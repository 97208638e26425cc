import { randomBytes } from 'node:crypto';
import type { LiveSecret } from '../cluster/objects.ts';
import { create, type ObjectWrite } from '../cluster/writes.ts';
import { manifestOf } from '../render/metadata.ts';
import type { ObservedGroup } from './observed-group.ts';

/** An existing Secret is used as it is, whether an earlier group of this name or the chart made it. */
export function generatePassword(observed: ObservedGroup): ObjectWrite[] {
  const { group, snapshot, statefulSet } = observed;
  if (group.spec.auth || !snapshot.isFresh || observed.find<LiveSecret>('Secret', group.name)) return [];
  const data = { password: Buffer.from(randomBytes(20).toString('hex')).toString('base64') };
  const message = `There was no Secret ${group.name}, so it has a new password. Clients need that.`;
  const event = statefulSet && { reason: 'NewPassword', message, isWarning: true };
  return [create(manifestOf(group, 'Secret', { data }), event)];
}

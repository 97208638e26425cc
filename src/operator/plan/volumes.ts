import { patch, type ObjectWrite } from '../cluster/writes.ts';
import type { ObservedGroup } from './observed-group.ts';

/** Parses a Kubernetes quantity, such as `8Gi`. */
export function bytesOf(quantity: string): number {
  const [, amount, unit = '', binary] = /^([\d.]+(?:e\d+)?)([mkKMGTPE]?)(i?)$/.exec(quantity) ?? [];
  const power = unit === 'm' ? -1 : unit ? 'KMGTPE'.indexOf(unit.toUpperCase()) + 1 : 0;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}

/** A StatefulSet's claim template cannot change, so each claim is raised once it is bound. */
export function growVolumes({ claims, group }: ObservedGroup): ObjectWrite[] {
  const storage = group.spec.persistence.size;
  return claims
    .filter(
      ({ spec, status }) => status.phase === 'Bound' && bytesOf(spec.resources.requests.storage) < bytesOf(storage),
    )
    .map((claim) => {
      const event = { reason: 'GrowingVolume', message: `Asked for ${storage} for ${claim.metadata.name}.` };
      return patch(claim, { spec: { resources: { requests: { storage } } } }, event);
    });
}

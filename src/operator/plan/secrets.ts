/** The generated password, and the Secret for applications. Secrets are not watched, so only a fresh snapshot has them. */
import { randomBytes } from 'node:crypto';
import { driftOf } from '../cluster/drift.ts';
import { INSTANCE_LABEL, MANAGED_BY_LABEL, MANAGER, type LiveData, type ObjectName } from '../cluster/objects.ts';
import { apply, create, patch, remove, type ObjectWrite } from '../cluster/writes.ts';
import { CONNECTION_SUFFIX, connectionSecretOf, hostOf } from '../render/connection.ts';
import { manifestOf } from '../render/metadata.ts';
import { passwordSourceOf, type DesiredGroup } from '../resource/spec.ts';
import type { ObservedGroup } from './observed-group.ts';
import { isProxyServing } from './proxy.ts';
import { conditionOf } from './status.ts';
import { ownedBy } from './wanted.ts';

/** The condition `ConnectionSecret`. The members do not need that Secret, so it does not count for `Ready`. */
export interface ConnectionSecretState {
  readonly reason: 'Written' | 'TurnedOff' | 'NameTaken' | 'NoPassword' | 'WriteFailed' | 'Outdated';
  readonly message: string;
}

export interface SecretsDecision {
  readonly writes: readonly ObjectWrite[];
  /** Undefined if the Secrets were not read, and need not be. */
  readonly connection?: ConnectionSecretState;
}

const UNTIL_PROXY = 'It leads to the primary until a copy of the proxy is ready.';

export function secretsOf(group: DesiredGroup): ObjectName[] {
  const names = [group.name, group.name + CONNECTION_SUFFIX, passwordSourceOf(group)?.secret ?? group.name];
  return names.map((name) => ({ kind: 'Secret', name }));
}

/** The Secret of the group's name, if an operator made it or took it over. The spec may no longer use it. */
export function generatedSecretOf(observed: ObservedGroup): LiveData | undefined {
  const { name } = observed.group;
  const secret = observed.find<LiveData>('Secret', name);
  const { [MANAGED_BY_LABEL]: manager, [INSTANCE_LABEL]: instance = name } = secret?.metadata.labels ?? {};
  return manager === MANAGER && instance === name ? secret : undefined;
}

/**
 * Argo CD would prune the password, which has no owner, for an Application that its label app.kubernetes.io/instance
 * names. So it is made without that label, which earlier releases gave it.
 */
export function removeInstanceLabel(observed: ObservedGroup): ObjectWrite[] {
  const secret = generatedSecretOf(observed);
  if (!secret?.metadata.labels?.[INSTANCE_LABEL]) return [];
  return [patch(secret, { metadata: { labels: { [INSTANCE_LABEL]: null } } })];
}

/** An existing password is used as it is, whether an earlier group of this name or the chart made it. */
export function keepSecrets(observed: ObservedGroup): SecretsDecision {
  if (!observed.snapshot.isFresh) {
    // A status that would change has the Secrets read.
    return isConnectionDue(observed) ? { writes: [], connection: { reason: 'Outdated', message: '' } } : { writes: [] };
  }
  const source = passwordSourceOf(observed.group);
  const secret = source && observed.find<LiveData>('Secret', source.secret);
  if (source?.isGenerated && !secret) {
    const password = randomBytes(20).toString('hex');
    const creation = createPassword(observed, password);
    const { writes, connection } = keepConnection(observed, password);
    return { writes: [creation, ...writes.map((write) => ({ ...write, needs: [creation] }))], connection };
  }
  const stored = source && secret?.data?.[source.key];
  return keepConnection(observed, stored && Buffer.from(stored, 'base64').toString());
}

function isConnectionDue(observed: ObservedGroup): boolean {
  const { reason, message = '' } = conditionOf(observed.snapshot.resource.status, 'ConnectionSecret') ?? {};
  return reason === 'WriteFailed' || (message.endsWith(UNTIL_PROXY) && isProxyServing(observed));
}

function createPassword({ group, statefulSet }: ObservedGroup, password: string): ObjectWrite {
  const manifest = manifestOf(group, 'Secret', { data: { password: btoa(password) } });
  const labels = Object.entries(manifest.metadata.labels ?? {}).filter(([key]) => key !== INSTANCE_LABEL);
  const message = `There was no Secret ${group.name}, so it has a new password. Clients need that.`;
  const event = statefulSet && { reason: 'NewPassword', message, isWarning: true };
  return create({ ...manifest, metadata: { ...manifest.metadata, labels: Object.fromEntries(labels) } }, event);
}

function keepConnection(observed: ObservedGroup, password: string | undefined): Required<SecretsDecision> {
  const { group } = observed;
  const name = group.name + CONNECTION_SUFFIX;
  const live = observed.find<LiveData>('Secret', name);
  const isForeign = live !== undefined && !observed.isOurs(live);
  const hasProxy = group.spec.proxy?.enabled ?? false;
  const viaProxy = hasProxy && (isProxyServing(observed) || live?.data?.host === btoa(hostOf(group, true)));
  const rendered = connectionSecretOf(group, password, viaProxy);
  const source = passwordSourceOf(group);
  if (!rendered) {
    return { writes: live && !isForeign ? [remove(live)] : [], connection: { reason: 'TurnedOff', message: '' } };
  }
  if (isForeign) {
    const message = `Something else made the Secret ${name}, so it is left as it is.`;
    return { writes: [], connection: { reason: 'NameTaken', message } };
  }
  if (source && !password) {
    const message = `There is no Secret ${source.secret} with the key "${source.key}".`;
    return { writes: [], connection: { reason: 'NoPassword', message } };
  }
  const manifest = ownedBy(observed, rendered);
  const written = `Applications find the address in the Secret ${name}.`;
  return {
    writes: driftOf(manifest, live) === 'current' ? [] : [apply(manifest, live)],
    connection: { reason: 'Written', message: hasProxy && !viaProxy ? `${written} ${UNTIL_PROXY}` : written },
  };
}

/**
 * Where a spec differs from a release in a way that would cost the group its data, its clients, its backups or a guard. Each
 * sentence says what the release has, in the words of the spec.
 */
import { parseDocument } from 'yaml';
import { sharedSettingsOf } from '../../../adapters/formats/group-settings.ts';
import type { LiveData, LiveService, LiveStatefulSet, ObjectName, StringMap } from '../../cluster/objects.ts';
import { filesOf, liveRedisSettingsOf } from '../../render/files.ts';
import { PROXY_SUFFIX } from '../../render/proxy.ts';
import { accountNameOf, passwordSourceOf, redisImageOf, type DesiredGroup } from '../../resource/spec.ts';
import type { ObservedGroup } from '../observed-group.ts';
import { isOfParent, releaseOf } from './request.ts';

/** Objects that must not stay with the release, each with the field that asks for it. */
export function vitalObjectsOf({ name, spec }: DesiredGroup): (ObjectName & { field: string; isOn: boolean })[] {
  return [
    { kind: 'Service', name: name + PROXY_SUFFIX, field: 'proxy.enabled', isOn: spec.proxy?.enabled ?? false },
    { kind: 'NetworkPolicy', name, field: 'networkPolicy.enabled', isOn: spec.networkPolicy?.enabled ?? false },
    { kind: 'Role', name, field: 'rbac.create', isOn: spec.rbac.create },
  ];
}

export function contradictionsOf(observed: ObservedGroup, statefulSet: LiveStatefulSet, release: string): string[] {
  const { group } = observed;
  const files = observed.find<LiveData>('ConfigMap', group.name)?.data ?? {};
  const lacking = vitalObjectsOf(group).filter(({ kind, name, isOn }) => {
    const live = observed.find(kind, name);
    return !isOn && live && releaseOf(live) === release && !isOfParent(live, statefulSet);
  });
  return [
    ...ofVolumes(group, statefulSet),
    ...ofCredentials(group, statefulSet),
    ...ofAccount(observed, statefulSet, release),
    ...ofImage(observed, statefulSet),
    ...ofServices(observed),
    ...ofFiles(files, filesOf(group)),
    ...ofGroupSettings(observed),
    ...lacking.map(({ field }) => `It has ${field}: true.`),
  ];
}

function ofVolumes({ spec: { persistence } }: DesiredGroup, { spec }: LiveStatefulSet): string[] {
  const claim = spec.volumeClaimTemplates?.[0]?.spec;
  if (persistence.enabled !== (claim !== undefined)) return [`It has persistence.enabled: ${claim !== undefined}.`];
  if (!claim || claim.storageClassName === persistence.storageClass) return [];
  return [
    `It has ${claim.storageClassName ? `persistence.storageClass: ${claim.storageClassName}` : 'no persistence.storageClass'}.`,
  ];
}

function ofCredentials(group: DesiredGroup, { spec: { template } }: LiveStatefulSet): string[] {
  const { volumes = [], containers } = template.spec;
  const secretIn = (volume: string): string | undefined =>
    volumes.find(({ name }) => name === volume)?.secret?.secretName;
  const variables = containers.flatMap(({ env = [] }) => env);
  const key = variables
    .find(({ name }) => name === 'AUTOPILOT_REDIS_PASSWORD_FILE')
    ?.value?.split('/')
    .at(-1);
  const [secret, tls, wanted] = [secretIn('auth'), secretIn('tls'), passwordSourceOf(group)];
  const found: string[] = [];
  if (secret !== wanted?.secret || key !== wanted?.key) {
    found.push(secret ? `Its password is the key "${key}" of the Secret ${secret}.` : 'It has auth.enabled: false.');
  }
  if (tls !== group.spec.tls?.existingSecret) found.push(tls ? `It has tls.existingSecret: ${tls}.` : 'It has no tls.');
  return found;
}

/** An account that the chart made must leave the release, and one of a parent chart must stay in it. */
function ofAccount(observed: ObservedGroup, statefulSet: LiveStatefulSet, release: string): string[] {
  const account = observed.find('ServiceAccount', accountNameOf(observed.group));
  if (!account || releaseOf(account) !== release) return [];
  const isOfChart = !isOfParent(account, statefulSet);
  if (isOfChart === observed.group.spec.serviceAccount.create) return [];
  if (isOfChart) return ['It has serviceAccount.create: true.'];
  return [`The ServiceAccount ${account.metadata.name} is a parent chart's, so name another or do not create it.`];
}

/** While a member runs, the check of the image knows which data it must read. */
function ofImage({ members, group }: ObservedGroup, { spec: { template } }: LiveStatefulSet): string[] {
  const { containers } = template.spec;
  const { image } = containers.find(({ name }) => name === 'redis') ?? containers[0] ?? {};
  const isKnown = members.some(({ server }) => server) || image === redisImageOf(group);
  return isKnown || group.spec.redis.allowDowngrade ? [] : [`Its Redis is ${image}, and no member tells its version.`];
}

function ofServices(observed: ObservedGroup): string[] {
  const { name, spec } = observed.group;
  const [primary, proxy] = ['-primary', PROXY_SUFFIX].map(
    (end) => observed.find<LiveService>('Service', name + end)?.spec,
  );
  const found: string[] = [];
  if (primary?.selector && spec.service.routing !== 'label') found.push('It has service.routing: label.');
  if (primary && primary.type !== (spec.service.type ?? 'ClusterIP'))
    found.push(`It has service.type: ${primary.type}.`);
  if (proxy && spec.proxy?.enabled && proxy.type !== (spec.proxy.service.type ?? 'ClusterIP')) {
    found.push(`It has proxy.service.type: ${proxy.type}.`);
  }
  return found;
}

function ofFiles(live: StringMap, wanted: StringMap): string[] {
  const keysOf = (text = ''): string[] => Object.keys(parseDocument(text).toJS() ?? {});
  const lost = (file: string): string[] => keysOf(live[file]).filter((key) => !keysOf(wanted[file]).includes(key));
  const databasesOf = (files: StringMap): number =>
    Number([...(files['redis.conf'] ?? '').matchAll(/^\s*databases\s+["']?(\d+)/gim)].at(-1)?.[1] ?? 16);
  const found = lost('users.yaml').map((user) => `It has auth.users.${user}.`);
  if (lost('autopilot.yaml').includes('backupUrl')) found.push('It has backup.');
  const isMutual = (files: StringMap): boolean =>
    String(parseDocument(files['autopilot.yaml'] ?? '').get('tlsAuthClients')) === 'true';
  if (isMutual(live) !== isMutual(wanted)) found.push(`It has tls.authClients: ${isMutual(live)}.`);
  if (databasesOf(live) > databasesOf(wanted)) found.push(`It has ${databasesOf(live)} databases.`);
  return found;
}

/** The operator would unset those that were made with `config set`. */
function ofGroupSettings({ record, group }: ObservedGroup): string[] {
  const wanted = liveRedisSettingsOf(group.spec);
  return Object.entries(record ? sharedSettingsOf(record).values : {})
    .filter(([name]) => name !== 'databases' && !Object.hasOwn(wanted, name))
    .map(([name, value]) => `It has redis.settings.${name}: ${JSON.stringify(value)}.`);
}

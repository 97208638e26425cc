/**
 * Finds the password and the certificates for Redis: those that the user gives, or else those in the pods' own
 * settings.
 */
import { posix } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { V1Container } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { UserError } from '../../../base/errors.ts';
import { isMapping } from '../../../config/config-file.ts';
import { readTls, tlsFilesOf } from '../../../config/credentials/tls.ts';
import { CONFIG_VARIABLE } from '../../../config/flags.ts';
import { normalizeKey } from '../../../config/nearest.ts';
import { fields, type Settings } from '../../../config/schema.ts';
import type { Setting } from '../../../config/setting.ts';
import type { RedisTarget } from '../../lab/client.ts';
import type { GroupApi } from './group-api.ts';
import { agentContainerOf, type StoredPod } from './objects.ts';

export type ChaosLogin = Pick<RedisTarget, 'username' | 'password' | 'tls'>;

export const GIVE_PASSWORD = 'Give the password in AUTOPILOT_REDIS_PASSWORD or with --redis-password-file';
export const GIVE_TLS = 'Give a folder with tls.crt, tls.key and ca.crt with --tls-dir';

export async function findLogin(api: GroupApi, pod: StoredPod, own: Settings, username?: string): Promise<ChaosLogin> {
  const theirs = new PodSettings(api, pod);
  const files = tlsFilesOf(own);
  return {
    username,
    password: own.redisPassword ?? (await withRemedy(GIVE_PASSWORD, passwordIn(theirs))),
    tls: files ? readTls(files, own).toMember : await withRemedy(GIVE_TLS, tlsIn(theirs)),
  };
}

function withRemedy<T>(way: string, search: Promise<T>): Promise<T> {
  return search.catch((error: unknown) => {
    throw error instanceof UserError ? new UserError(error.message, `${way}. ${error.remedy}`.trim()) : error;
  });
}

async function passwordIn(settings: PodSettings): Promise<string | undefined> {
  const file = await settings.value(fields.redisPasswordFile);
  return file ? (await settings.file(file)).replace(/[\r\n]+$/, '') : settings.value(fields.redisPassword);
}

async function tlsIn(settings: PodSettings): Promise<ConnectionOptions | undefined> {
  const dir = await settings.value(fields.tlsDir);
  const read = async (setting: Setting, name: string): Promise<string | undefined> => {
    const file = (await settings.value(setting)) ?? (dir && posix.join(dir, name));
    return file && settings.file(file);
  };
  const ca = await read(fields.tlsCaFile, 'ca.crt');
  if (!ca) return undefined;
  const [cert, key] = [await read(fields.tlsCertFile, 'tls.crt'), await read(fields.tlsKeyFile, 'tls.key')];
  // The certificate's authority is checked and its name is not, as between members. The API server decides which pod
  // answers.
  return { ca, cert, key, checkServerIdentity: () => undefined };
}

/** An agent's settings from its variables and its config file, so far as the pod, Secrets and ConfigMaps hold them. */
class PodSettings {
  private readonly agent: V1Container | undefined;
  private config: Promise<unknown> | undefined;

  constructor(
    private readonly api: GroupApi,
    private readonly pod: StoredPod,
  ) {
    this.agent = agentContainerOf(pod);
  }

  async value({ variable, key }: Setting): Promise<string | undefined> {
    const given = await this.variable(variable);
    if (given) return given;
    const config = await (this.config ??= this.readConfig());
    const [, value] =
      Object.entries(isMapping(config) ? config : {}).find(([name]) => normalizeKey(name) === normalizeKey(key)) ?? [];
    return typeof value === 'string' && value !== '' ? value : undefined;
  }

  async file(path: string): Promise<string> {
    const [mount] = (this.agent?.volumeMounts ?? [])
      .filter(({ mountPath }) => !posix.relative(mountPath, path).startsWith('..'))
      .sort((a, b) => b.mountPath.length - a.mountPath.length);
    const inVolume = mount ? posix.join(mount.subPath ?? '', posix.relative(mount.mountPath, path)) : '';
    const { secret, configMap } = this.pod.spec.volumes?.find(({ name }) => name === mount?.name) ?? {};
    const key = (secret ?? configMap)?.items?.find((item) => item.path === inVolume)?.key ?? inVolume;
    const text = secret
      ? await this.api.readEntry('Secret', secret.secretName, key)
      : configMap && (await this.api.readEntry('ConfigMap', configMap.name, key));
    if (text !== undefined) return text;
    throw new UserError(`The file ${path} of the pod ${this.pod.metadata.name} is in no Secret or ConfigMap.`, '');
  }

  private async variable(wanted: string): Promise<string | undefined> {
    const { value, valueFrom } = this.agent?.env?.findLast(({ name }) => name === wanted) ?? {};
    const { secretKeyRef: secret, configMapKeyRef: configMap } = valueFrom ?? {};
    if (secret) return this.api.readEntry('Secret', secret.name, secret.key);
    return configMap ? this.api.readEntry('ConfigMap', configMap.name, configMap.key) : value;
  }

  /**
   * A config file that cannot be read counts as empty. If it did set the password, Redis refuses the login, and that
   * error tells the user what to give.
   */
  private async readConfig(): Promise<unknown> {
    try {
      const path = await this.variable(CONFIG_VARIABLE);
      return path && parse(await this.file(path), { schema: 'failsafe', logLevel: 'error' });
    } catch {
      return undefined;
    }
  }
}

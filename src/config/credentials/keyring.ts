/** The passwords, secrets and certificate that are in force now. Settings only say what they were at the start. */
import { unwatchFile, watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { describeError, UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import type { Settings } from '../schema.ts';
import { Rotating } from './rotating.ts';
import { securitySettings } from '../sections/security.ts';
import { readTls, tlsFilesOf, type Tls, type TlsFiles } from './tls.ts';

const POLL_MS = 1000;

/** The group's secret, followed by any others that are still accepted. */
export type Secrets = readonly [string, ...string[]];

export interface Keys {
  /** The Redis password, followed by any others that are still accepted. Empty if there is none. */
  readonly passwords: readonly string[];
  readonly secrets: Secrets;
  /** As whom the agent logs in to its own Redis, and the passwords to try. */
  readonly login: { readonly user: string | undefined; readonly passwords: readonly string[] };
  /** Null when TLS is off. The object changes only with the files' content. */
  readonly tls: Tls | null;
}

/** Read `current` at each use, and never keep what it gave. */
export class Keyring {
  current: Keys;
  private readonly password: Rotating;
  private readonly secret: Rotating;
  private readonly tlsFiles: TlsFiles | null;
  private tls: Tls | null;
  private readonly listeners = new Set<(keys: Keys, before: Keys) => void>();

  constructor(private readonly settings: Settings) {
    this.password = new Rotating(settings, 'redisPassword');
    this.secret = new Rotating(settings, 'secret');
    this.tlsFiles = tlsFilesOf(settings);
    this.tls = this.tlsFiles && readTls(this.tlsFiles, settings);
    this.current = this.gather();
    if (settings.redisUser && this.current.secrets[0] === '') {
      throw new UserError(
        `The Redis user ${settings.redisUser} has no password.`,
        "Its password is the group's secret: set AUTOPILOT_SECRET or AUTOPILOT_SECRET_FILE.",
      );
    }
  }

  /** Gives the function that ends the listening. */
  onChange(listener: (keys: Keys, before: Keys) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Follows the files until the function that it gives is called. They are polled, as Kubernetes swaps links. */
  watch(log: Logger): () => void {
    const tlsFiles = this.tlsFiles ? [this.tlsFiles.cert, this.tlsFiles.key, this.tlsFiles.ca] : [];
    const files = new Set([...this.password.files, ...this.secret.files, ...tlsFiles]);
    const refresh = (): void => this.refresh(log);
    for (const file of files) watchFile(file, { interval: POLL_MS, persistent: false }, refresh);
    // For a change between the first reading and the first poll.
    const timer = setTimeout(refresh, POLL_MS).unref();
    return () => {
      clearTimeout(timer);
      for (const file of files) unwatchFile(file, refresh);
    };
  }

  /** Reads the files again. What one that cannot be used held before stays in force. */
  refresh(log: Logger): void {
    const nowMs = performance.now();
    for (const read of [() => this.password.reread(nowMs), () => this.secret.reread(nowMs), () => this.rereadTls()]) {
      try {
        read();
      } catch (error) {
        log.warn(`${describeError(error)} Until then, what was read before stays in force.`);
      }
    }
    const [before, keys] = [this.current, this.gather()];
    const changes = [
      describeChange('Redis password', before.passwords, keys.passwords),
      describeChange("group's secret", before.secrets, keys.secrets),
      keys.tls !== before.tls &&
        `The TLS files have changed. The certificate ends ${keys.tls?.expiresAt.toISOString()}.`,
    ].filter(Boolean);
    if (changes.length === 0) return;
    this.current = keys;
    log.info(changes.join(' '));
    if (keys.passwords[0] !== before.passwords[0] || keys.secrets[0] !== before.secrets[0]) {
      // Timers may fire a little early.
      setTimeout(() => this.refresh(log), this.settings.rotationGraceMs + 50).unref();
    }
    for (const listener of this.listeners) listener(keys, before);
  }

  private rereadTls(): void {
    const tls = this.tlsFiles && readTls(this.tlsFiles, this.settings);
    if (!isDeepStrictEqual(tls?.pem, this.tls?.pem)) this.tls = tls;
  }

  private gather(): Keys {
    const { password, secret, tls } = this;
    const nowMs = performance.now();
    const passwords = password.value === undefined ? [] : [...new Set([password.value, ...password.earlier(nowMs)])];
    const own = secret.value === undefined ? passwords : [secret.value];
    const [first = '', ...others] = new Set([own[0] ?? '', ...own, ...secret.earlier(nowMs)]);
    const secrets: Secrets = [first, ...others];
    const user = this.settings.redisUser;
    return { passwords, secrets, login: { user, passwords: user ? secrets : passwords }, tls };
  }
}

function describeChange(what: string, before: readonly string[], now: readonly string[]): string | false {
  if (isDeepStrictEqual(before, now)) return false;
  const earlier = `Earlier values that still work: ${now.length - 1}.`;
  return `The ${what} ${before[0] === now[0] ? 'is the same' : 'has changed'}. ${earlier}`;
}

const FIELDS = [
  ...(['redisPassword', 'redisPasswordFile', 'secret', 'secretFile'] as const),
  ...(Object.keys(securitySettings) as (keyof typeof securitySettings)[]),
];

const keyrings = new Map<string, Keyring>();

/** The one keyring that these settings, and every copy of them, share. The first call reads the files, and may throw. */
export function keyringOf(settings: Settings): Keyring {
  const id = JSON.stringify(FIELDS.map((field) => settings[field]));
  const keyring = keyrings.get(id) ?? new Keyring(settings);
  keyrings.set(id, keyring);
  return keyring;
}

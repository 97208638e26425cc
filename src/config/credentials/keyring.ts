/** The passwords, secrets and certificate that are in force now. Settings hold only their values at the start. */
import { unwatchFile, watchFile } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { describeError, UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import type { Settings } from '../schema.ts';
import { RotatingSecret } from './rotating-secret.ts';
import { securitySettings } from '../sections/security.ts';
import { readTls, tlsFilesOf, type Tls, type TlsFiles } from './tls.ts';

const POLL_MS = 1000;

/** The group's secret, followed by earlier secrets that are still accepted. */
export type Secrets = readonly [string, ...string[]];

export interface Credentials {
  /** The Redis password, followed by earlier passwords that are still accepted. Empty if Redis has no password. */
  readonly passwords: readonly string[];
  readonly secrets: Secrets;
  /** The user as which the agent logs in to its own Redis, and the passwords to try. */
  readonly login: { readonly user: string | undefined; readonly passwords: readonly string[] };
  /** Null when TLS is off. The object is replaced only when the files' content changes. */
  readonly tls: Tls | null;
}

/** Holds the credentials as they rotate. Read `current` at each use: a copy goes stale. */
export class Keyring {
  current: Credentials;
  private readonly password: RotatingSecret;
  private readonly secret: RotatingSecret;
  private readonly tlsFiles: TlsFiles | null;
  private tls: Tls | null;
  private readonly listeners = new Set<(keys: Credentials, before: Credentials) => void>();

  constructor(private readonly settings: Settings) {
    this.password = new RotatingSecret(settings, 'redisPassword');
    this.secret = new RotatingSecret(settings, 'secret');
    this.tlsFiles = tlsFilesOf(settings);
    this.tls = this.tlsFiles && readTls(this.tlsFiles, settings);
    this.current = this.collectKeys();
    if (settings.redisUser && this.current.secrets[0] === '') {
      throw new UserError(
        `The Redis user ${settings.redisUser} has no password.`,
        "Its password is the group's secret: set AUTOPILOT_SECRET or AUTOPILOT_SECRET_FILE.",
      );
    }
  }

  /** Whether an earlier password or secret still works that only this process knows. */
  get isInGrace(): boolean {
    return [this.password, this.secret].some((secret) => secret.isInGrace(performance.now()));
  }

  /** Adds a listener, and gives the function that removes it. */
  onChange(listener: (keys: Credentials, before: Credentials) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Polls the files, and gives the function that stops it. `fs.watch` would miss the links that Kubernetes swaps. */
  watch(log: Logger): () => void {
    const tlsFiles = this.tlsFiles ? [this.tlsFiles.cert, this.tlsFiles.key, this.tlsFiles.ca] : [];
    const files = new Set([...this.password.files, ...this.secret.files, ...tlsFiles]);
    const refresh = (): void => this.refresh(log);
    for (const file of files) watchFile(file, { interval: POLL_MS, persistent: false }, refresh);
    // One extra refresh catches a change between the constructor's read and the first poll.
    const timer = setTimeout(refresh, POLL_MS).unref();
    return () => {
      clearTimeout(timer);
      for (const file of files) unwatchFile(file, refresh);
    };
  }

  /** Reads the files again. If a file cannot be used, its last good content stays in force. */
  refresh(log: Logger): void {
    const nowMs = performance.now();
    for (const read of [() => this.password.reread(nowMs), () => this.secret.reread(nowMs), () => this.rereadTls()]) {
      try {
        read();
      } catch (error) {
        log.warn(`${describeError(error)} Until then, what was read before stays in force.`);
      }
    }
    const [before, keys] = [this.current, this.collectKeys()];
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
      // This refresh drops the replaced value when its grace ends. The 50 ms allow for a timer that fires early.
      setTimeout(() => this.refresh(log), this.settings.rotationGraceMs + 50).unref();
    }
    for (const listener of this.listeners) listener(keys, before);
  }

  private rereadTls(): void {
    const tls = this.tlsFiles && readTls(this.tlsFiles, this.settings);
    if (!isDeepStrictEqual(tls?.pem, this.tls?.pem)) this.tls = tls;
  }

  private collectKeys(): Credentials {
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

const CREDENTIAL_FIELDS = [
  ...(['redisPassword', 'redisPasswordFile', 'secret', 'secretFile'] as const),
  ...(Object.keys(securitySettings) as (keyof typeof securitySettings)[]),
];

const keyrings = new Map<string, Keyring>();

/**
 * Gives the process's keyring for these settings. All Settings objects with equal credential fields share one, such as
 * those from before and after a reload. The first call reads the files, and may throw.
 */
export function keyringOf(settings: Settings): Keyring {
  const id = JSON.stringify(CREDENTIAL_FIELDS.map((field) => settings[field]));
  const keyring = keyrings.get(id) ?? new Keyring(settings);
  keyrings.set(id, keyring);
  return keyring;
}

import { statSync } from 'node:fs';
import { UserError } from '../../base/errors.ts';
import type { Settings } from '../schema.ts';
import { readSecretFile } from '../../base/text-file.ts';

/** How many earlier values of a password can be in their grace period at once. */
export const MAX_REPLACED = 4;

const PREVIOUS = { redisPassword: 'previousRedisPassword', secret: 'previousSecret' } as const;

/** The Redis password or the group's secret, with the earlier values that still work. */
export class RotatingSecret {
  /** Undefined when no value is set, or when the secret merely defaults to the Redis password. */
  value: string | undefined;
  readonly files: readonly string[];
  private readonly file: string | undefined;
  private readonly previousFile: string | undefined;
  private previous: string | undefined;
  /** The values that the file held before, each with the end of its grace period. */
  private replaced: { readonly value: string; readonly untilMs: number }[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly key: keyof typeof PREVIOUS,
  ) {
    const { sources } = settings;
    const previousKey = PREVIOUS[key];
    this.value = key === 'secret' && !sources.secret ? undefined : settings[key];
    // The file is watched only if the value came from it: a variable wins over a file that the config file names.
    this.file = sources[key]?.where === sources[`${key}File`]?.where ? settings[`${key}File`] : undefined;
    this.previous = settings[previousKey];
    this.previousFile = settings[`${previousKey}File`];
    if (this.previous !== undefined && this.previousFile !== undefined) {
      throw new UserError(`Both ${previousKey} and ${previousKey}File are given.`, 'Keep only one.');
    }
    this.files = [this.file, this.previousFile].filter((file) => file !== undefined);
    this.readPrevious();
  }

  /** The earlier values that still work, newest first. */
  earlier(nowMs: number): string[] {
    const inGrace = this.replaced.filter(({ untilMs }) => nowMs < untilMs).map(({ value }) => value);
    return this.previous === undefined ? inGrace : [...inGrace, this.previous];
  }

  /** Whether an earlier value still works that no file or setting holds. */
  isInGrace(nowMs: number): boolean {
    return this.replaced.some(({ value, untilMs }) => nowMs < untilMs && value !== this.value);
  }

  /** Reads the files again. If a file cannot be used, this throws, and the file's last value stays in force. */
  reread(nowMs: number): void {
    const value = this.file === undefined ? this.value : readSecretFile(this.file, `the ${this.key}File`);
    if (value !== this.value && this.value !== undefined) {
      const replaced = { value: this.value, untilMs: nowMs + this.settings.rotationGraceMs };
      this.replaced = [replaced, ...this.replaced].slice(0, MAX_REPLACED);
    }
    this.value = value;
    this.readPrevious();
    // A value that the `previous…` setting names gets no grace period: it stops working when the setting drops it.
    this.replaced = this.replaced.filter((old) => old.value !== this.previous);
  }

  private readPrevious(): void {
    if (this.previousFile === undefined) return;
    this.previous = readOptionalSecretFile(this.previousFile, `the ${PREVIOUS[this.key]}File`);
  }
}

/** For a previous value. An absent or empty file means that there is none, since it is filled only during a rotation. */
export function readOptionalSecretFile(file: string, what: string): string | undefined {
  try {
    return readSecretFile(file, what);
  } catch (error) {
    const isAbsent = !statSync(file, { throwIfNoEntry: false });
    if (!isAbsent && !(error instanceof UserError && error.message.endsWith('it is empty.'))) throw error;
    return undefined;
  }
}

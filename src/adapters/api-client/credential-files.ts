// Credentials are read for every call, so renewed ones are picked up. The reads are synchronous: the files are tiny and
// local, and an asynchronous read would queue behind disk writes in the thread pool.
import { readFileSync } from 'node:fs';
import { describeError, errorCode, UserError } from '../../base/errors.ts';

/** `source` is the setting that named the file. */
export function readCredentialFile(file: string, source: string): string {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch (error) {
    throw unreadable(file, source, error);
  }
}

export function unreadable(file: string, source: string, error: unknown): UserError {
  return new UserError(
    `Cannot read ${file} (${errorCode(error) ?? describeError(error)}).`,
    `Check ${source}, and that this user may read the file.`,
  );
}

/** Refuses a token that cannot go into a header, since the HTTP client's own error might quote the token. */
export function checkToken(token: string, source: string): string {
  if (/^[!-~]+$/.test(token)) return token;
  throw new UserError(
    `The token from ${source} is empty, or has spaces, line breaks or characters outside ASCII in it.`,
    'Put only the token there.',
  );
}

export function readTokenFile(file: string, source: string): string {
  return checkToken(readCredentialFile(file, source), file);
}

/** An environment variable that is empty counts as not set. */
export function variable(env: NodeJS.ProcessEnv, name: string): string | undefined {
  return env[name]?.trim() || undefined;
}

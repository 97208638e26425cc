/** Reads small files that people write, however their editor saved them. */
import { closeSync, openSync, readSync } from 'node:fs';
import { describeError, errorCode, UserError } from './errors.ts';

const LIMIT_BYTES = 1024 * 1024;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist',
  EACCES: 'this user may not read it',
  EISDIR: 'it is a folder',
};

/** `what` names the file in messages, as in "the config file". */
export function readSmallFile(file: string, what: string): Buffer {
  // The size that stat gives is no bound for a pipe or a device.
  const buffer = Buffer.allocUnsafe(LIMIT_BYTES + 1);
  let length = 0;
  let fd: number | undefined;
  try {
    fd = openSync(file, 'r');
    for (let count = 1; count > 0 && length < buffer.length; length += count) {
      count = readSync(fd, buffer, length, buffer.length - length, null);
    }
  } catch (error) {
    const cause = CAUSES[errorCode(error) ?? ''] ?? describeError(error);
    throw new UserError(`Cannot read ${what} ${file}: ${cause}.`, 'Check the path and its permissions.');
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
  if (length > LIMIT_BYTES) {
    throw new UserError(`Cannot use ${what} ${file}: it is larger than 1 MiB.`, 'Check that this is the right file.');
  }
  return buffer.subarray(0, length);
}

/** UTF-16 is told by its byte order mark, or by the zero half of a first ASCII character. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

/** The text with no byte order mark and with LF line ends. Bytes that are not text become U+FFFD. */
export function readTextFile(file: string, what: string): string {
  const bytes = readSmallFile(file, what);
  return new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
}

export function readSecretFile(file: string, what: string): string {
  const lines = readTextFile(file, what).split('\n');
  while (lines.at(-1) === '') lines.pop();
  const secret = lines.join('\n');
  if (secret === '') {
    throw new UserError(`Cannot use ${what} ${file}: it is empty.`, 'Put the secret in it, or leave the setting out.');
  }
  if (secret.includes('\uFFFD')) {
    throw new UserError(`Cannot use ${what} ${file}: it is not text.`, 'Save it as UTF-8.');
  }
  return secret;
}

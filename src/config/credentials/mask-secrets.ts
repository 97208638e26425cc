import { keyringOf } from './keyring.ts';
import { fields, type Settings } from '../schema.ts';

const SECRET_FIELDS = (Object.keys(fields) as (keyof typeof fields)[]).filter((field) => fields[field].secret);

function rotatedSecrets(settings: Settings): string[] {
  try {
    const { passwords, secrets } = keyringOf(settings).current;
    return [...passwords, ...secrets];
  } catch {
    // With no keyring, nothing has rotated.
    return [];
  }
}

/** For a line from outside, such as of a hook's output, on its way to the log. A secret may have several lines. */
export function maskSecrets(text: string, settings: Settings): string {
  return [...SECRET_FIELDS.map((field) => String(settings[field] ?? '')), ...rotatedSecrets(settings)]
    .flatMap((secret) => secret.split(/\r?\n/))
    .filter((secret) => secret.trim() !== '')
    .sort((a, b) => b.length - a.length)
    .reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
}

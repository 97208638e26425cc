import { keyringOf } from './keyring.ts';
import { fields, type Settings } from '../schema.ts';

const SECRET_FIELDS = (Object.keys(fields) as (keyof typeof fields)[]).filter((field) => fields[field].secret);

function rotatedSecrets(settings: Settings): string[] {
  try {
    const { passwords, secrets } = keyringOf(settings).current;
    return [...passwords, ...secrets];
  } catch {
    // The keyring could not be made, so no secret has rotated.
    return [];
  }
}

/** Replaces secrets with *** in text for the log, such as a hook's output. Each line of a secret is masked by itself. */
export function maskSecrets(text: string, settings: Settings): string {
  const ofUsers = Object.values(settings.users ?? {}).map(({ password = '' }) => password);
  return [...SECRET_FIELDS.map((field) => String(settings[field] ?? '')), ...rotatedSecrets(settings), ...ofUsers]
    .flatMap((secret) => secret.split(/\r?\n/))
    .filter((secret) => secret.trim() !== '')
    .sort((a, b) => b.length - a.length)
    .reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
}

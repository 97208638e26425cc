/** `auth.users`, as the agent's file of users and the Secrets that hold their passwords. */
import type { DesiredGroup } from '../resource/spec.ts';

const USERS_DIR = '/etc/redis-autopilot/users';

export function usersOf({ name, spec }: DesiredGroup): Record<string, object> {
  const users = Object.entries(spec.auth?.users ?? {}).map(([user, entry]) => {
    const { rules, existingSecret = `${name}-users`, existingSecretKey = user, passwordFile } = entry;
    return [user, { rules, passwordFile: passwordFile ?? `${USERS_DIR}/${existingSecret}/${existingSecretKey}` }];
  });
  return Object.fromEntries(users);
}

/** The Secret <name>-users is always mounted, so that the first user restarts no pod. A missing one holds up none. */
export function userSecretsOf({ name, spec }: DesiredGroup): { volume: object; mount: object }[] {
  const named = Object.values(spec.auth?.users ?? {}).flatMap(({ existingSecret }) => existingSecret ?? []);
  return [...new Set([`${name}-users`, ...named.sort()])].map((secretName, index) => ({
    volume: { name: `redis-users-${index}`, secret: { secretName, optional: true } },
    mount: { name: `redis-users-${index}`, mountPath: `${USERS_DIR}/${secretName}`, readOnly: true },
  }));
}

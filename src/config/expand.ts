import { UserError } from '../base/errors.ts';
import type { Environment } from './setting.ts';

/** Fills in `${VAR}` and `${VAR:-default}`; `$${` is a plain `${`. A variable's value is not expanded in turn. */
export function expandVariables(text: string, env: Environment, where: string): string {
  return text.replace(/\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/g, (_match, name?: string, fallback?: string) => {
    if (name === undefined) return '${';
    const given = Object.hasOwn(env, name) ? env[name] : undefined;
    const value = fallback === undefined ? given : given || fallback;
    if (value !== undefined) return value;
    throw new UserError(
      `${where} uses the variable ${name}, which is not set.`,
      `Set it, or give a default: \${${name}:-default}. For a plain \${, write $\${.`,
    );
  });
}

import { describeError, UserError } from '../../base/errors.ts';

/** A `fail` keeps the group from working as promised. A `warn` is a risk that the user may have chosen. */
export type DoctorFinding =
  | { readonly check: string; readonly level: 'ok'; readonly message: string; readonly remedy: null }
  | { readonly check: string; readonly level: 'warn' | 'fail'; readonly message: string; readonly remedy: string };

export function ok(check: string, message: string): DoctorFinding {
  return { check, level: 'ok', message, remedy: null };
}

export function warn(check: string, message: string, remedy: string): DoctorFinding {
  return { check, level: 'warn', message, remedy };
}

export function fail(check: string, message: string, remedy: string): DoctorFinding {
  return { check, level: 'fail', message, remedy };
}

export function failure(check: string, error: unknown): DoctorFinding {
  if (error instanceof UserError) return fail(check, error.message, error.remedy);
  return fail(check, `The check could not be made: ${describeError(error)}.`, 'Mend that, and run doctor again.');
}

export function mebibytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20)} MiB`;
}

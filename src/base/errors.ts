/** A failure that the user can fix. The user sees its cause and its remedy, never a stack trace. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly remedy: string,
  ) {
    super(message);
    this.name = 'UserError';
  }
}

/** Any thrown value as a message and a remedy. `remedy` is for one that brings none. */
export function asUserError(error: unknown, remedy = ''): UserError {
  return error instanceof UserError ? error : new UserError(describeError(error), remedy);
}

/** Several failures as one, each on a line of its own, so that the user can mend them all in one go. */
export function allOf(failures: readonly Pick<UserError, 'message' | 'remedy'>[]): UserError {
  const lines = failures.map(({ message, remedy }, at) =>
    at < failures.length - 1 ? `${message} ${remedy}` : message,
  );
  return new UserError(lines.join('\n'), failures.at(-1)?.remedy ?? '');
}

/** Any thrown value as one line, for a log or a terminal. */
export function describeError(error: unknown): string {
  if (error instanceof UserError) return `${error.message} ${error.remedy}`;
  if (error instanceof AggregateError && !error.message) return describeError(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

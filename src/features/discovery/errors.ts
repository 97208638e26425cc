import { UserError } from '../../base/errors.ts';

type Explanation = Pick<UserError, 'message' | 'remedy'>;

/** A publication lacks a Service, a pod or a permission. A person must mend that, so it is not retried in haste. */
export class SetupError extends UserError {
  constructor(
    readonly kind: 'missing' | 'denied',
    { message, remedy }: Explanation,
  ) {
    super(message, remedy);
  }
}

/** A change was due, and could not be made. Unlike an entry that cannot be read, this proves that it is wrong. */
export class FailedChange extends UserError {
  constructor({ message, remedy }: Explanation) {
    super(message, remedy);
  }
}

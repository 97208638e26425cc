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

/** The server has answered a write with an error. Unlike a read that fails, this proves that an entry is wrong. */
export class RefusedChange extends UserError {
  constructor({ message, remedy }: Explanation) {
    super(message, remedy);
  }
}

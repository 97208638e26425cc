import { UserError } from '../../base/errors.ts';

/** A publication lacks a Service, a pod or a permission. The user may intend that, so it is logged once, as info. */
export class SetupError extends UserError {
  constructor(
    readonly kind: 'missing' | 'denied',
    { message, remedy }: Pick<UserError, 'message' | 'remedy'>,
  ) {
    super(message, remedy);
  }
}

import { UserError } from '../../base/errors.ts';

/** A duty cannot be done as things are set up, which may well be meant. */
export class Obstacle extends UserError {
  constructor(
    readonly kind: 'missing' | 'denied',
    { message, remedy }: Pick<UserError, 'message' | 'remedy'>,
  ) {
    super(message, remedy);
  }
}

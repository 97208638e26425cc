/** Additions to the schema that only the API server enforces. */

/** The rule and the message expression are in CEL. A rule that names `oldSelf` is checked only on an update. */
export type ValidationRule = readonly [rule: string, message: string, messageExpression?: string];

export function validations(...all: readonly ValidationRule[]): Record<string, unknown> {
  return {
    'x-kubernetes-validations': all.map(([rule, message, messageExpression]) => ({ rule, message, messageExpression })),
  };
}

/** A pattern as a raw string of CEL. */
export function celPattern({ source }: RegExp): string {
  return `r'${source}'`;
}

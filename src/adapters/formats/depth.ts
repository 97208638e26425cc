const MAX_DEPTH = 32;

export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep`;

/** Nesting is limited because unknown fields are kept, and serializing a deeply nested one would overflow the stack. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === MAX_DEPTH || Object.values(value).some((inner) => isTooDeep(inner, depth + 1));
}

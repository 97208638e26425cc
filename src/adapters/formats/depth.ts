const MAX_DEPTH = 32;

export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep`;

/** Unknown fields are kept and written out again, and writing a deeply nested one would overflow the stack. */
export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === MAX_DEPTH || Object.values(value).some((inner) => isTooDeep(inner, depth + 1));
}

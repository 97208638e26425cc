/** The most bytes of patterns that one request may match against a list of names. */
export const MAX_PATTERN_BYTES = 256;

/**
 * Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and a backslash to escape. Only the last star is ever backtracked to, so
 * the time is at most the product of the two lengths.
 *
 * No glob library is used, because any client chooses the pattern, and this thread also keeps the lease. picomatch,
 * minimatch and the like compile a regular expression, which takes seconds for `*?` ten times and an `X` against the
 * longest command name. A limit on stars mends that, but not the cost of compiling: picomatch takes 5 to 35 ms for the
 * 64 patterns that one client may subscribe to, where this takes under 0.1 ms and the port's turn is 1 ms.
 */
export function matchesGlob(pattern: string, text: string): boolean {
  let [at, textAt] = [0, 0];
  let star: { at: number; textAt: number } | null = null;
  while (textAt < text.length) {
    if (pattern[at] === '*') {
      star = { at: ++at, textAt };
      continue;
    }
    const next = at < pattern.length ? matchOne(pattern, at, text.charAt(textAt)) : null;
    if (next !== null) [at, textAt] = [next, textAt + 1];
    else if (star) [at, textAt] = [star.at, ++star.textAt];
    else return false;
  }
  while (pattern[at] === '*') at++;
  return at >= pattern.length;
}

/** If the pattern's element at `at` matches `char`, gives the index of the next element. Otherwise null. */
function matchOne(pattern: string, at: number, char: string): number | null {
  if (pattern[at] === '?') return at + 1;
  if (pattern[at] === '[') return matchClass(pattern, at + 1, char);
  if (pattern[at] === '\\' && at + 1 < pattern.length) at++;
  return pattern[at] === char ? at + 1 : null;
}

function matchClass(pattern: string, at: number, char: string): number | null {
  const negated = pattern[at] === '^';
  let found = false;
  for (at += Number(negated); at < pattern.length && pattern[at] !== ']'; at++) {
    if (pattern[at] === '\\' && at + 1 < pattern.length) {
      if (pattern[++at] === char) found = true;
    } else if (pattern[at + 1] === '-' && at + 2 < pattern.length) {
      const [a, b] = [pattern.charAt(at), pattern.charAt((at += 2))];
      if ((a <= char && char <= b) || (b <= char && char <= a)) found = true;
    } else if (pattern[at] === char) {
      found = true;
    }
  }
  return found === negated ? null : at + 1;
}

/** The ACL rules that every supported Redis accepts, whatever modules it has and whichever commands are renamed. */

const CATEGORIES =
  'all keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub admin fast slow ' +
  'blocking dangerous connection transaction scripting';

const PORTABLE_WORD = new RegExp(`^(on|off|[~&][!-~]+|[+-]@(${CATEGORIES.replaceAll(' ', '|')}))$`);

/** Redis refuses a pattern that follows the pattern for everything. */
function hasPatternAfterAll(rules: readonly string[], sign: '~' | '&'): boolean {
  const patterns = rules.filter((word) => word.startsWith(sign));
  return patterns.slice(0, -1).includes(`${sign}*`);
}

export function arePortable(rules: readonly string[]): boolean {
  return (
    rules.every((word) => PORTABLE_WORD.test(word)) &&
    !hasPatternAfterAll(rules, '~') &&
    !hasPatternAfterAll(rules, '&')
  );
}

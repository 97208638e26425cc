import { distance } from 'fastest-levenshtein';

/** Drops a key's letter case and separators, so that `data_dir`, `data-dir` and `dataDir` compare equal. */
export function normalizeKey(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '');
}

/** The known word that takes the fewest edits to reach, if any takes `maxEdits` or fewer. */
export function nearest(word: string, known: readonly string[], maxEdits = Infinity): string | undefined {
  const folded = normalizeKey(word.slice(0, 100));
  return known
    .map((candidate) => ({ candidate, edits: distance(folded, normalizeKey(candidate)) }))
    .filter(({ edits }) => edits <= maxEdits)
    .sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

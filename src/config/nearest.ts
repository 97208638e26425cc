/** A key without its letter case and separators, so that `data_dir`, `data-dir` and `dataDir` are one. */
export function fold(key: string): string {
  return key.toLowerCase().replace(/[-_\s]/g, '');
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length]!;
}

/** The known word that takes the fewest edits to reach, if any takes `maxEdits` or fewer. */
export function nearest(word: string, known: readonly string[], maxEdits = Infinity): string | undefined {
  const folded = fold(word.slice(0, 100));
  return known
    .map((candidate) => ({ candidate, edits: editDistance(folded, fold(candidate)) }))
    .filter(({ edits }) => edits <= maxEdits)
    .sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

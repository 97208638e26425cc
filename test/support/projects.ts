/**
 * Vitest's projects for a run in which one file goes last and alone. The application suite needs that: on processors
 * that other tests keep full, its eight workers hardly ever wait for jobs all at once, and a planned move needs them to.
 */
export function withOneAlone(include, alone, options) {
  return [
    { test: { ...options, name: 'together', include: [include], exclude: [alone] } },
    { test: { ...options, name: 'alone', include: [alone], sequence: { groupOrder: 1 } } },
  ];
}

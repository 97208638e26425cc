/** The options of a seeded property. For a long run, FUZZ_FACTOR multiplies the runs, and FUZZ_SEED picks other ones. */
export function fuzzing(runs) {
  return { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: runs * Number(process.env.FUZZ_FACTOR ?? 1) };
}

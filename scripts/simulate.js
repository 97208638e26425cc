// npm run simulate -- [--seeds 10000] [--from 1] [--faults PATTERN] [--without RULE], or --seed N for one run's timeline.
import { parseArgs } from 'node:util';
import { bundleSimulator } from '../test/simulator/bundle.js';
import { MUTANTS } from '../test/simulator/mutants.js';

const text = { type: 'string' };
const { values } = parseArgs({ options: { seed: text, seeds: text, from: text, faults: text, without: text } });
if (values.without && !MUTANTS[values.without]) {
  console.error(`--without takes one of: ${Object.keys(MUTANTS).join(', ')}`);
  process.exit(2);
}
const mutant = MUTANTS[values.without];
const only = values.faults ? new RegExp(values.faults) : mutant?.only;
const simulate = await bundleSimulator(mutant?.edits);

if (values.seed) {
  const { timeline, violation } = simulate(Number(values.seed), { traced: true, only });
  console.log(timeline.join('\n'));
  process.exitCode = violation ? 1 : 0;
} else {
  const [from, seeds] = [Number(values.from ?? 1), Number(values.seeds ?? 10_000)];
  const totals = { seeds: 0, elections: 0, lossy: 0, neededHelp: 0, violations: 0 };
  while (totals.seeds < seeds) {
    const { seed, violation, elections, lossy, neededHelp } = simulate(from + totals.seeds++, { only });
    totals.elections += elections;
    totals.lossy += lossy;
    totals.neededHelp += Number(neededHelp);
    if (violation && ++totals.violations <= 40) console.log(`--seed ${seed}: ${violation.message}`);
    if (totals.seeds % 50_000 === 0 || totals.seeds === seeds) {
      const { user, system } = process.cpuUsage();
      console.log(JSON.stringify({ ...totals, cpuSeconds: Math.round((user + system) / 1e5) / 10 }));
    }
  }
  process.exitCode = totals.violations > 0 ? 1 : 0;
}

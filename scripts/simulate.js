// Runs the simulator (test/simulator) over a range of seeds, or prints one run's timeline.
import { Command, InvalidArgumentError, Option } from 'commander';
import { bundleSimulator } from '../test/simulator/bundle.js';
import { MUTANTS } from '../test/simulator/mutants.js';

const wholeNumber = (least) => (text) => {
  const number = Number(text);
  if (Number.isSafeInteger(number) && number >= least) return number;
  throw new InvalidArgumentError(`Give a whole number of at least ${least}.`);
};
const values = new Command('npm run simulate --')
  .option('--seeds <number>', 'how many seeds to run', wholeNumber(1), 10_000)
  .option('--from <number>', 'the first seed', wholeNumber(0), 1)
  .option('--seed <number>', 'run this seed alone, and print its timeline', wholeNumber(0))
  .option('--faults <pattern>', 'only the kinds of fault that match')
  .addOption(new Option('--without <rule>', 'take this rule out').choices(Object.keys(MUTANTS)))
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts();
const mutant = MUTANTS[values.without];
const only = values.faults ? new RegExp(values.faults) : mutant?.only;
const { simulate } = await bundleSimulator(mutant?.edits);

if (values.seed !== undefined) {
  const { timeline, violation } = simulate(values.seed, { traced: true, only });
  console.log(timeline.join('\n'));
  process.exitCode = violation ? 1 : 0;
} else {
  const { from, seeds } = values;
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

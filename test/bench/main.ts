import { availableParallelism, cpus, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { describeError } from '../../src/base/errors.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { APPLICATIONS } from '../applications/catalog.ts';
import { CASES } from './cases.ts';
import { openContender, STORES, TITLES } from './contenders.ts';
import { number } from './figures.ts';
import { FRONTS } from './fronts.ts';
import { publish, readResults } from './publish.ts';
import { cellsMatching } from './speed-trial.ts';
import { burn } from './steady-trials.ts';
import { caseTable } from './tables.ts';

const FULL_SIZE = { groups: 20, megabytes: 1_000 };
/** The options that change what a case measures, so that its results are not for the manual. */
const UNPUBLISHED = ['small', 'groups', 'cells', 'fronts', 'libraries', 'rounds', 'seconds'];

function parseArguments(root) {
  const atLeast = (least) => (text) => {
    if (!(Number(text) >= least)) throw new InvalidArgumentError(`Give a number of at least ${least}.`);
    return Number(text);
  };
  const command = new Command('npm run bench --')
    .addArgument(new Argument('[cases...]', 'default: all').choices(Object.keys(CASES)))
    .addOption(new Option('--only <contenders...>', 'default: all').choices(Object.keys(TITLES)))
    .option('--trials <number>', 'trials of each contender', atLeast(1), 10)
    .option('--minutes <number>', 'the length of idle (30), saturation (10) and proxy-soak (20)', atLeast(0.05))
    .option('--burners <number>', 'busy loops in saturation', atLeast(0), 2 * availableParallelism())
    .option('--groups <number>', 'the size of the fleet; needs --out', atLeast(1))
    .option('--small', 'try the cases with 2 groups, 50 MB and few requests; needs --out')
    .option('--cells <patterns...>', 'the loads of proxy-speed, such as set-c50-p16-100B or get-c1; needs --out')
    .addOption(new Option('--fronts <names...>', 'what proxy-speed compares; needs --out').choices(Object.keys(FRONTS)))
    .addOption(
      new Option('--libraries <names...>', 'those that use the proxy; needs --out').choices(Object.keys(APPLICATIONS)),
    )
    .option(
      '--rounds <number>',
      'of proxy-speed (5), or of the applications through the proxy (3); needs --out',
      atLeast(1),
    )
    .option(
      '--seconds <number>',
      'a run of proxy-speed (0.6), or a load of proxy-memory (30); needs --out',
      atLeast(0.1),
    )
    .option('--out <folder>', 'where results are merged', join(root, 'docs'))
    .option('--render', 'measure nothing, and write the page and the chart from the results there')
    .parse();
  const flags = command.opts();
  const isPublished = command.getOptionValueSource('out') === 'default';
  const unpublished = UNPUBLISHED.find((flag) => flags[flag]);
  if (unpublished && isPublished) command.error(`--${unpublished} needs --out.`);
  const unknown = flags.cells?.find((pattern) => cellsMatching([pattern]).length === 0);
  if (unknown)
    command.error(`No load matches ${unknown}. The parts are set or get, c1 or c50, p1 or p16, and 100B or 100kB.`);
  const size = flags.small ? { groups: 2, megabytes: 50, requests: 20_000 } : { ...FULL_SIZE, requests: 400_000 };
  const cases = command.args.length > 0 ? command.args : Object.keys(CASES);
  return { ...size, ...flags, out: resolve(flags.out), cases: flags.render ? [] : cases };
}

async function measure(name, contenderName, context, options) {
  const { trial, rig, many, once, lanes = 1, together = [], repeats = 1 } = CASES[name];
  const shared = together.includes(contenderName);
  const wanted = once ? 1 : Math.ceil(options.trials * repeats);
  const contender = await openContender(contenderName, context, CASES[name]);
  // The kernel would write out freshly fetched servers half a minute later, and stall the store's fsync in some trial.
  await Child.run(['sync'], process.env);
  const trials = [];
  let begun = 0;
  const lane = async () => {
    const rigs = Array.from({ length: many ? options.groups : 1 }, () => contender.rig(rig));
    try {
      while (begun < wanted) {
        const figures = await trial(rigs, {
          ...options,
          root: context.root,
          trial: begun++,
          intervalMs: shared ? 5 * lanes : 1,
        });
        trials.push(...[figures].flat());
        if (once) break;
        const [figure] = Object.keys(CASES[name].columns);
        console.error(
          `  ${name}, ${contenderName}, ${trials.length} of ${wanted}: ${figure} ${number(figures[figure], 1)}`,
        );
      }
    } catch (error) {
      console.error(rigs[0].journal.text().split('\n').slice(-60).join('\n'));
      throw error;
    } finally {
      await Promise.all(rigs.map((each) => each.close()));
    }
  };
  const width = shared && !STORES.includes(contenderName) ? lanes : 1;
  const outcomes = await Promise.allSettled(Array.from({ length: width }, lane));
  await contender.close();
  const failure = outcomes.find(({ status }) => status === 'rejected');
  if (failure) throw failure.reason;
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${number(totalmem() / 2 ** 30)} GiB`;
  const day = new Date().toISOString().slice(0, 10);
  return { setup: `${contender.version}, Node ${process.versions.node}, ${machine}, ${day}.`, trials };
}

async function runCase(name, context, options) {
  const { contenders, together = [], burns } = CASES[name];
  const chosen = contenders.filter((contender) => options.only?.includes(contender) ?? true);
  const alone = chosen.filter((contender) => !together.includes(contender)).map((contender) => [contender]);
  const measured = {};
  const run = async (contender) => {
    try {
      measured[contender] = await measure(name, contender, context, options);
    } catch (error) {
      console.error(`FAILED: ${name}, ${contender}: ${describeError(error)}`);
      process.exitCode = 1;
    }
  };
  const stopBurning = burn(burns ? options.burners : 0);
  for (const batch of [...alone, chosen.filter((contender) => together.includes(contender))]) {
    await Promise.all(batch.map(run));
  }
  stopBurning();
  return measured;
}

/** Exits 1 if a trial failed. A missed target is a result, and is printed as one. */
export async function bench(context) {
  const options = parseArguments(context.root);
  readResults(options.out);
  for (const name of options.cases) {
    const startedAtMs = performance.now();
    const results = await publish(context, options.out, { [name]: await runCase(name, context, options) });
    const table = await context.prettier.format(caseTable(name, results), { parser: 'markdown' });
    console.log(`\n${CASES[name].title} (took ${number((performance.now() - startedAtMs) / 1_000)} s)\n\n${table}`);
  }
  await publish(context, options.out);
}

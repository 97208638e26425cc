import { CASES } from './cases.ts';
import { isJudged } from './checks.ts';
import { STORES, TITLES } from './contenders.ts';
import { shown, spread } from './figures.ts';

const row = (cells) => `| ${cells.join(' | ')} |`;
const table = (head, rows) => [head, head.map(() => '---'), ...rows].map(row).join('\n');

/** "met", "MISSED" with the figures that missed, or why it cannot be told. */
export function judgement(name, store, results) {
  const own = results[name]?.[store];
  if (!own) return 'not measured';
  const checks = CASES[name].checks(own, results, store);
  const missed = checks.filter((check) => !check.met && isJudged(check));
  const why = missed.map(
    ({ what, value, limit, unit }) => `${what} ${shown(value)}${unit}, limit ${shown(limit)}${unit}`,
  );
  if (missed.length > 0) return `MISSED: ${why.join('; ')}`;
  return checks.every(({ met }) => met) ? 'met' : 'not judged: what it is compared with is not measured';
}

function targetTable(checks) {
  const rows = checks.map((check) => {
    const { what, value, bound, limit, unit, met } = check;
    const verdict = met ? 'met' : isJudged(check) ? '**Missed**' : 'not judged';
    const figure = (amount) => (Number.isNaN(amount) ? 'n/a' : `${shown(amount)}${unit}`);
    return [what, figure(value), `${bound} ${figure(limit)}`, verdict];
  });
  return table(['', 'Measured', 'Target', 'Verdict'], rows);
}

export function caseTable(name, results) {
  const { contenders, tables, targets } = CASES[name];
  const measured = contenders.filter((contender) => results[name]?.[contender]);
  if (measured.length === 0) return 'Not measured.';
  const figures = tables?.(results[name]).map((each) => table(...each)) ?? [contenderTable(name, measured, results)];
  return [...figures, ...(targets ? [targetTable(targets(results[name]))] : [])].join('\n\n');
}

function contenderTable(name, measured, results) {
  const { columns, once, medianOnly } = CASES[name];
  const rows = measured.map((contender) => {
    const result = results[name][contender];
    const cells = Object.keys(columns).map((figure) => {
      const { median, worst } = spread(result, figure);
      return once || medianOnly ? shown(median) : `${shown(median)} (${shown(worst)})`;
    });
    return [TITLES[contender], ...cells, ...(once ? [] : [result.trials.length])];
  });
  return table(['', ...Object.values(columns), ...(once ? [] : ['Trials'])], rows);
}

export function resultsSection(results) {
  const names = Object.keys(CASES);
  const targets = names
    .filter((name) => CASES[name].target)
    .map((name) => [
      `\`${name}\``,
      CASES[name].target,
      ...STORES.map((store) => judgement(name, store, results).replace('MISSED', '**Missed**')),
    ]);
  const sections = names.map((name) => {
    const setups = new Set(Object.values(results[name] ?? {}).map(({ setup }) => setup));
    const note = setups.size > 0 ? `\n\n${[...setups].join(' ')}` : '';
    return `### ${CASES[name].title}\n\n${caseTable(name, results)}${note}`;
  });
  return [table(['Case', 'Target', 'Consul', 'Kubernetes'], targets), ...sections].join('\n\n');
}

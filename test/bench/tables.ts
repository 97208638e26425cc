import { CASES } from './cases.ts';
import { STORES, TITLES } from './contenders.ts';
import { number, spread } from './figures.ts';

/** Small figures keep their decimals. */
const shown = (value) => (Number.isNaN(value) ? 'n/a' : number(value, Math.abs(value) < 10 ? 2 : 0));

const row = (cells) => `| ${cells.join(' | ')} |`;
const table = (head, rows) => [head, head.map(() => '---'), ...rows].map(row).join('\n');

/** "met", "MISSED" with the figures that missed, or why it cannot be told. */
export function judgement(name, store, results) {
  const own = results[name]?.[store];
  if (!own) return 'not measured';
  const checks = CASES[name].checks(own, results, store);
  const missed = checks.filter(({ met, value, limit }) => !met && !Number.isNaN(value + limit));
  const why = missed.map(
    ({ what, value, limit, unit }) => `${what} ${shown(value)}${unit}, limit ${shown(limit)}${unit}`,
  );
  if (missed.length > 0) return `MISSED: ${why.join('; ')}`;
  return checks.every(({ met }) => met) ? 'met' : 'not judged: what it is compared with is not measured';
}

export function caseTable(name, results) {
  const { columns, contenders, once, medianOnly } = CASES[name];
  const measured = contenders.filter((contender) => results[name]?.[contender]);
  if (measured.length === 0) return 'Not measured.';
  if (CASES[name].table) return table(...CASES[name].table(results[name]));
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

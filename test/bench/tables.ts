import { CASES } from './cases.ts';
import { isJudged } from './checks.ts';
import { STORES, TITLES } from './contenders.ts';
import { shown, spread } from './figures.ts';

const row = (cells) => `| ${cells.join(' | ')} |`;
const table = (head, rows) => [head, head.map(() => '---'), ...rows].map(row).join('\n');

/** "met", "missed" with the figures that missed, or why it cannot be told. */
function judgement(name, store, results) {
  const own = results[name]?.[store];
  if (!own) return 'not measured';
  const checks = CASES[name].checks(own, results, store);
  const missed = checks.filter((check) => !check.met && isJudged(check));
  const why = missed.map(
    ({ what, value, limit, unit }) => `${what} ${shown(value)}${unit}, limit ${shown(limit)}${unit}`,
  );
  if (missed.length > 0) return `**missed**: ${why.join('; ')}`;
  return checks.every(({ met }) => met) ? 'met' : 'not judged: what it is compared with is not measured';
}

function targetRow(checks) {
  const [{ what, bound, limit, unit }] = checks;
  const figure = (amount) => (Number.isNaN(amount) ? 'n/a' : `${shown(amount)}${unit}`);
  const values = checks.map(({ value }) => value);
  const range = new Set([Math.min(...values), Math.max(...values)].map(figure));
  const missed = checks.filter((check) => !check.met && isJudged(check));
  const by = missed.flatMap(({ of }) => of ?? []).join('; ');
  const verdict = missed.length > 0 ? `**Missed**${by && ` by ${by}`}` : checks.every(isJudged) ? 'met' : 'not judged';
  return [what, [...range].join(' to '), `${bound} ${figure(limit)}`, verdict];
}

function targetTable(checks) {
  const names = [...new Set(checks.map(({ what }) => what))];
  const rows = names.map((name) => targetRow(checks.filter(({ what }) => what === name)));
  return table(['', 'Measured', 'Target', 'Verdict'], rows);
}

function targetLine(name, results) {
  const verdicts = STORES.map(
    (store) => `${TITLES[store].replace(/.* on/, 'On')}: ${judgement(name, store, results)}.`,
  );
  return [`The target is ${CASES[name].target}.`, ...verdicts].join(' ');
}

export function caseTable(name, results) {
  const { contenders, tables, targets, target } = CASES[name];
  const measured = contenders.filter((contender) => results[name]?.[contender]);
  if (measured.length === 0) return 'Not measured.';
  const figures = tables?.(results[name]).map((each) => table(...each)) ?? [contenderTable(name, measured, results)];
  const verdicts = [targets && targetTable(targets(results[name])), target && targetLine(name, results)];
  return [...figures, ...verdicts.filter(Boolean)].join('\n\n');
}

function contenderTable(name, measured, results) {
  const { columns, once, medianOnly } = CASES[name];
  const rows = measured.map((contender) => {
    const result = results[name][contender];
    const cells = Object.keys(columns).map((figure) => {
      const { median, worst } = spread(result, figure);
      return once || medianOnly || Number.isNaN(median) ? shown(median) : `${shown(median)} (${shown(worst)})`;
    });
    return [TITLES[contender], ...cells, ...(once ? [] : [result.trials.length])];
  });
  return table(['', ...Object.values(columns), ...(once ? [] : ['Trials'])], rows);
}

/** Each machine and set of versions once. The cases that did not run on the commonest are named. */
export function setupList(results) {
  const setupsOf = (name) => Object.values(results[name]).map(({ setup }) => setup);
  const names = Object.keys(results);
  const casesOn = (setup) => names.filter((name) => setupsOf(name).includes(setup));
  const setups = [...new Set(names.flatMap(setupsOf))].sort((a, b) => casesOn(b).length - casesOn(a).length);
  const exceptions = setups.slice(1).map((setup) => `- \`${casesOn(setup).join('`, `')}\`: ${setup}`);
  return [`- ${setups[0] ?? 'Nothing is measured.'}`, ...exceptions].join('\n');
}

import { atLeast, atMost, forEach } from './checks.ts';
import { median, number, shown, spread } from './figures.ts';
import { FRONTS } from './fronts.ts';
import { CELLS } from './speed-trial.ts';

const PROXIES = Object.keys(FRONTS).filter((front) => front !== 'direct');

function titleOf({ command, size, clients, pipeline }) {
  const parts = [`${command} of ${size.replace(/\d+/, '$& ')}`, clients === 1 ? '1 client' : `${clients} clients`];
  return [...parts, ...(pipeline > 1 ? [`pipeline ${pipeline}`] : [])].join(', ');
}

/** The median, over the rounds, of one front's figure divided by another's in the same round. */
function ratio({ trials }, { name }, figure, front, other) {
  return median(trials.map((trial) => trial[`${name} ${front}: ${figure}`] / trial[`${name} ${other}: ${figure}`]));
}

const measuredCells = ({ trials }) =>
  CELLS.filter(({ name }) => Object.keys(trials[0]).some((figure) => figure.startsWith(`${name} `)));

/** Throughput and latency: direct Redis in its unit, and each proxy as a multiple of that. */
export function speedTables({ consul: result }) {
  const table = (heading, figure, unit) => [
    [heading, `${FRONTS.direct.title}, ${unit}`, ...PROXIES.map((front) => FRONTS[front].title)],
    measuredCells(result).map((cell) => [
      titleOf(cell),
      number(spread(result, `${cell.name} direct: ${figure}`).median).replace('NaN', 'n/a'),
      ...PROXIES.map((front) => shown(ratio(result, cell, figure, front, 'direct'))),
    ]),
  ];
  return [
    table('Throughput, as a share of direct', 'rate', 'requests/s'),
    table('Median latency, as a multiple of direct', 'latencyUs', 'µs'),
  ];
}

export function speedChecks(result) {
  const checks = (applies, check) => forEach(measuredCells(result).filter(applies), check, titleOf);
  return [
    ...checks(
      ({ clients }) => clients === 50,
      (cell) =>
        atLeast(
          `Not durable, of HAProxy's throughput with 50 clients${cell.pipeline > 1 ? ' and pipelines' : ''}`,
          ratio(result, cell, 'rate', 'not-durable', 'haproxy'),
          cell.pipeline > 1 ? 0.8 : 0.65,
        ),
    ),
    ...checks(
      ({ clients }) => clients === 1,
      (cell) =>
        atMost(
          "Not durable, times HAProxy's latency with 1 client",
          ratio(result, cell, 'latencyUs', 'not-durable', 'haproxy'),
          1.25,
        ),
    ),
    ...checks(
      ({ clients, command }) => clients === 50 && command === 'SET',
      (cell) =>
        atLeast(
          'Durable, of the throughput without, with 50 clients',
          ratio(result, cell, 'rate', 'durable', 'not-durable'),
          0.65,
        ),
    ),
  ];
}

import { ADDRESSES, APPLICATIONS } from '../applications/catalog.ts';
import { number, spread } from './figures.ts';

const CONTENDERS = { consul: 'redis-autopilot', sentinel: 'Sentinel' };
const COUNTS = { errors: 'failed', lost: 'lost', twice: 'twice', exits: 'exited' };

/** One library at one address: its median stall, and each count that is not 0, summed over the trials. */
function cell(result, name) {
  const sum = (figure) => result.trials.reduce((total, trial) => total + trial[`${name}: ${figure}`], 0);
  const stall = `${number(spread(result, `${name}: stallMs`).median / 1000, 1)} s`;
  const counts = Object.entries(COUNTS).flatMap(([figure, word]) =>
    sum(figure) > 0 ? `${number(sum(figure))} ${word}` : [],
  );
  return [sum('stuck') > 0 ? `**stuck in ${sum('stuck')}**` : stall, ...counts].join(', ');
}

/** The head and the rows of one event's table. */
export function applicationTable(results) {
  const columns = ADDRESSES.flatMap((address) =>
    Object.keys(CONTENDERS).flatMap((contender) => (results[contender] ? { address, contender } : [])),
  );
  return [
    [
      '',
      ...columns.map(({ address, contender }) => `${CONTENDERS[contender]}, by ${address.replace('s', 'S')} address`),
    ],
    [
      [
        'The election alone',
        ...columns.map(({ contender }) => `${number(spread(results[contender], 'outageMs').median / 1000, 2)} s`),
      ],
      ...Object.keys(APPLICATIONS).map((library) => [
        library,
        ...columns.map(({ address, contender }) => cell(results[contender], `${library} by ${address} address`)),
      ]),
      ['Trials', ...columns.map(({ contender }) => results[contender].trials.length)],
    ],
  ];
}

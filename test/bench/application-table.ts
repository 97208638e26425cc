import { ADDRESSES, APPLICATIONS } from '../applications/catalog.ts';
import { number, spread, total } from './figures.ts';

const CONTENDERS = { consul: 'redis-autopilot', sentinel: 'Sentinel' };
const COUNTS = { errors: 'failed', closed: 'closed', lost: 'lost', twice: 'twice', exits: 'exited' };

/** The text, unless the application was stuck, and then each of its counts that is not 0, summed over the trials. */
export function countsOf(result, name, text) {
  const sum = (figure) => total(result, `${name}: ${figure}`);
  const counts = Object.entries(COUNTS).flatMap(([figure, word]) =>
    sum(figure) > 0 ? `${number(sum(figure))} ${word}` : [],
  );
  return [sum('stuck') > 0 ? `**stuck in ${sum('stuck')}**` : text, ...counts].join(', ');
}

/** One library at one address: its median stall, and its counts. */
function cell(result, name) {
  return countsOf(result, name, `${number(spread(result, `${name}: stallMs`).median / 1000, 1)} s`);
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

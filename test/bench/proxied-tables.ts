// The tables and the targets of the application suite by a proxy's address.
import { APPLICATIONS, QUEUES } from '../applications/catalog.ts';
import { countsOf } from './application-table.ts';
import { atLeast, atMost, forEach } from './checks.ts';
import { median, number, shown, spread, total } from './figures.ts';
import { PLANNED_MOVES, SILENCES, TIMEOUT_MS } from './proxied-trials.ts';

const SIDES = {
  near: { title: "Writing on the old primary's side" },
  far: { title: "Writing on the new primary's side" },
};

const isQueue = (library) => QUEUES.includes(library);

function librariesIn(result) {
  const figures = Object.keys(result?.trials[0] ?? {});
  return Object.keys(APPLICATIONS).filter((library) => figures.some((figure) => figure.includes(` ${library}: `)));
}

const typical = (result, event, library, figure) => spread(result, `${event} ${library}: ${figure}`).median;
const ms = (...where) => `${number(typical(...where))} ms`;

/** The sum of these counts over the trials, the events and the libraries. */
function sum(result, events, figures, libraries = librariesIn(result)) {
  const names = events.flatMap((event) => libraries.map((library) => `${event} ${library}`));
  const sums = names.flatMap((name) => figures.map((figure) => total(result, `${name}: ${figure}`)));
  return sums.length > 0 ? sums.reduce((all, each) => all + each) : NaN;
}

/** A row for each library. A column has a `title`, a `result`, an `event`, and the `text` that leads its cells. */
function libraryTable(columns) {
  const measured = columns.filter(({ result }) => result);
  const cell = ({ result, event, text }, library) =>
    librariesIn(result).includes(library) ? countsOf(result, `${event} ${library}`, text(library)) : 'n/a';
  return [
    ['', ...measured.map(({ title }) => title)],
    [
      ...librariesIn(measured[0].result).map((library) => [library, ...measured.map((each) => cell(each, library))]),
      ['Trials', ...measured.map(({ result }) => result.trials.length)],
    ],
  ];
}

function eventTable(result, events, text) {
  return libraryTable(
    Object.entries(events).map(([event, { title }]) => ({ title, result, event, text: (name) => text(event, name) })),
  );
}

/** The median of a move's stall divided by the same move's outage. */
function timesOutage({ trials }, event, library) {
  return median(trials.map((trial) => trial[`${event} ${library}: stallMs`] / trial[`${event} ${library}: outageMs`]));
}

export const PLANNED = {
  tables: ({ consul: own }) => [
    eventTable(
      own,
      PLANNED_MOVES,
      (...at) => `${ms(own, ...at, 'stallMs')}, ${shown(timesOutage(own, ...at))} outages`,
    ),
  ],
  targets({ consul: own }) {
    const moves = Object.keys(PLANNED_MOVES);
    return [
      atMost('Failed calls, and processes that exited or were stuck', sum(own, moves, ['errors', 'exits', 'stuck']), 0),
      atMost('Closed connections', sum(own, moves, ['closed']), 0),
      atMost('Writes and jobs lost or done twice', sum(own, moves, ['lost', 'twice']), 0),
      ...forEach(librariesIn(own), (library) =>
        atMost(
          "A library's worst kind of move, in outages",
          Math.max(...moves.map((move) => timesOutage(own, move, library))),
          2,
        ),
      ),
    ];
  },
};

export const CRASHES = {
  tables: ({ consul, sentinel }) => [
    libraryTable(
      [
        { title: 'Through the proxy', result: consul },
        { title: 'Under Sentinel', result: sentinel },
      ].map((column) => ({ ...column, event: 'crash', text: (name) => ms(column.result, 'crash', name, 'stallMs') })),
    ),
  ],
  targets({ consul: own, sentinel }) {
    const clients = librariesIn(own).filter((library) => !isQueue(library));
    return [
      atMost('Acknowledged writes lost', sum(own, ['crash'], ['lost'], clients), 0),
      ...forEach(librariesIn(own), (library) =>
        atLeast(
          'Times shorter than under Sentinel',
          typical(sentinel, 'crash', library, 'stallMs') / typical(own, 'crash', library, 'stallMs'),
          10,
        ),
      ),
    ];
  },
};

export const SILENT_HOSTS = {
  tables: ({ consul: own }) => [
    eventTable(own, SILENCES, (event, library) => {
      const jobs = isQueue(library) ? `, no job for ${ms(own, event, library, 'stallMs')}` : '';
      return `${ms(own, event, library, 'resumeMs')}${jobs}`;
    }),
  ],
  targets({ consul: own }) {
    const events = Object.keys(SILENCES);
    return [
      atMost('Applications that hung', sum(own, events, ['stuck']), 0),
      ...forEach(librariesIn(own), (library) =>
        atMost(
          'Until writes resume after the worse fault, in timeouts',
          Math.max(...events.map((event) => typical(own, event, library, 'resumeMs'))) / TIMEOUT_MS,
          1.15,
        ),
      ),
    ];
  },
};

export const PARTITIONS = {
  tables: ({ consul: own }) => [eventTable(own, SIDES, (...at) => ms(own, ...at, 'stallMs'))],
  targets: ({ consul: own }) => [
    atMost('Acknowledged writes and jobs lost', sum(own, Object.keys(SIDES), ['lost']), 0),
    atMost('Of those, acknowledged after the cut', sum(own, Object.keys(SIDES), ['lostSinceCut']), 0),
    atMost(`Locks granted twice, of ${number(total(own, 'locks'))}`, total(own, 'locksTwice'), 0),
  ],
};

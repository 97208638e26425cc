import { expect } from 'vitest';

/** What a planned move may cost an application is a failed call or a pause, and no more. */
export const UNHARMED = { stuck: false, exits: 0, lost: 0, twice: 0 };

/** By the proxy's address it does not cost a failed call either. */
export const UNNOTICED = { ...UNHARMED, errors: [] };

/** Prints what each application saw, and checks it. None may ever be answered by a member that takes no writes. */
export function expectForAll(event, results, expected) {
  const lines = Object.entries(results).map(
    ([name, { stallMs, errors }]) => `  ${name}: stalled ${stallMs} ms, ${errors.length} failed calls`,
  );
  console.log(`${event}\n${lines.join('\n')}`);
  expect(results, event).toMatchObject(Object.fromEntries(Object.keys(results).map((name) => [name, expected])));
  const refusals = Object.entries(results).flatMap(([name, { errors }]) =>
    errors.filter((error) => /read.?only|UNBLOCKED/i.test(error)).map((error) => `${name}: ${error}`),
  );
  expect(refusals, event).toEqual([]);
}

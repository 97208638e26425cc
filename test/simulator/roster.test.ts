// A rule whose faults only one seed in a million brings together.
import { expect, test } from 'vitest';
import { rosterFor } from '../../src/core/election/ranking.ts';

const candidate = (name, kind, offset) => ({
  ballot: { name, stopping: false },
  runId: name,
  replId: 'shared',
  dataState: { kind, position: { epoch: 1, offset }, keys: 1 },
});

// A voter resyncs without setting its data aside.
test.each([
  ['proven', 60, 'voter'],
  ['proven', 300, 'learner'],
  ['hinted', 60, 'learner'],
])('beside a winner that is %s at offset 210, a member at %i starts as a %s', (kind, offset, standing) => {
  const winner = candidate('a', kind, 210);
  expect(rosterFor(winner, [winner, candidate('b', 'proven', offset)])).toEqual([{ name: 'b', runId: 'b', standing }]);
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { OtherAnswers } from '../../src/features/status-page/other-answers.ts';

const WELL = {
  format: 1,
  group: 'g',
  name: 'b',
  role: 'parked',
  reason: '',
  troubles: [],
  members: [],
  lag: null,
  record: null,
};

/** The answers that the page of `a` gets at a first visit, if `answer` comes from the address of `b`. */
async function answersFrom(answer, delayMs = 0) {
  const server = createServer((_, response) => setTimeout(() => response.end(JSON.stringify(answer)), delayMs));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return new OtherAnswers('g').of({
    name: 'a',
    members: [{ name: 'b', host: '127.0.0.1', httpPort: server.address().port }],
  });
}

test('a first visit waits for a slow member, and does not show it as down', async () => {
  expect(await answersFrom(WELL, 400)).toEqual([WELL]);
});

test.each([
  { troubles: undefined },
  { reason: { not: 'text' } },
  { record: { state: 'serving' } },
  { troubles: Array(1000).fill({ code: 'a', reason: 'b', remedy: 'c' }) },
])('an answer with a flaw counts as none: %#', async (flaw) => {
  expect(await answersFrom({ ...WELL, ...flaw })).toEqual([]);
});

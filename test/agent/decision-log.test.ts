import { pino } from 'pino';
import { expect, test } from 'vitest';
import { DecisionLog } from '../../src/agent/decision-log.ts';

test('a debug note is logged at debug level only, and makes no warning show twice', () => {
  const lines = [];
  const decisions = new DecisionLog(pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line)) }));
  for (const level of ['warn', 'debug', 'warn', 'debug'] as const)
    decisions.write({ kind: 'note', level, reason: level });
  expect(lines.map(({ level, msg }) => [pino.levels.labels[level], msg])).toEqual([
    ['warn', 'warn'],
    ['debug', 'debug'],
    ['debug', 'warn'],
    ['debug', 'debug'],
  ]);
});

import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { DecisionLog } from '../../src/agent/decision-log.ts';
import { createLogger, flushLog } from '../../src/base/log.ts';

function capture(format, isTTY = false) {
  const lines = [];
  const output = new Writable({
    write(chunk, _, done) {
      if (chunk.length > 0) lines.push(String(chunk));
      done();
    },
  });
  return { lines, output, log: createLogger({ level: 'info', format }, Object.assign(output, { isTTY })) };
}

test('lines are JSON, except on a terminal', () => {
  const [piped, terminal] = [capture('auto'), capture('auto', true)];
  for (const { log } of [piped, terminal]) log.warn({ epoch: 2 }, 'Fenced.');
  expect(JSON.parse(piped.lines[0])).toMatchObject({ level: 'warn', epoch: 2, msg: 'Fenced.' });
  expect(terminal.lines[0]).toMatch(/\d\d:\d\d:\d\d\.\d{3}.* .*WARN .* Fenced\..* epoch=2/);
});

test('lines that a stalled reader has no room for are dropped, and counted once it reads again', async () => {
  const { log, lines, output } = capture('json');
  output.cork();
  for (let i = 0; i < 3000; i++) log.info('x'.repeat(1000));
  output.uncork();
  await expect.poll(() => lines.at(-1)).toContain('Dropped');
  await flushLog(output);
  expect(lines.at(-1)).toContain(`Dropped ${3000 - (lines.length - 1)} log lines`);
});

test('a decision is logged once however often it is retried, and again after another', () => {
  const { log, lines } = capture('json');
  const decisions = new DecisionLog(log);
  const reasons = ['Sealing.', 'Sealing.', 'Sealing.', 'Stopping.', 'Sealing.'];
  reasons.forEach((reason, seq) => decisions.write({ kind: 'steer', seq, desired: { kind: 'parked' }, reason }));
  expect(lines.map((line) => JSON.parse(line).msg)).toEqual(['Sealing.', 'Stopping.', 'Sealing.']);
});

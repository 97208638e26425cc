/** A run from its first round to its report. */
import { appendFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { serverNameIn } from '../../adapters/redis/client.ts';
import { ask } from '../lab/client.ts';
import type { GroupUnderTest, GroupAtRest } from './group-under-test.ts';
import { renderHtml } from './html.ts';
import type { ChaosFlags } from './options.ts';
import { isBroken, reportOf, type ChaosReport, type ChaosRound, type ChaosSetup } from './report.ts';
import { RoundRunner } from './round-runner.ts';
import { describeRound, describeSetup, renderText } from './text.ts';

const LOG_LINES_PER_ROUND = 500;

/** Aborts on Ctrl-C, or when the terminal goes. The same signal a second time ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      controller.abort();
    });
  }
  return controller.signal;
}

export async function setupOf(
  { primary, replicas, record }: GroupAtRest,
  flags: ChaosFlags,
  known: Pick<ChaosSetup, 'store' | 'mode' | 'faults' | 'deployed' | 'proxy'>,
): Promise<ChaosSetup> {
  const info = await ask(primary, 'INFO', 'server');
  return {
    seed: flags.seed,
    ...known,
    members: [primary, ...replicas].map(({ name }) => name).sort(),
    failureTimeoutMs: record.timeoutMs,
    writeIntervalMs: flags.writeInterval,
    redis: serverNameIn(String(info)),
    startedAt: new Date().toISOString(),
  };
}

/** However the run ends, the rounds that were finished are reported. */
export async function runRounds(
  underTest: GroupUnderTest,
  rest: GroupAtRest,
  setup: ChaosSetup,
  flags: ChaosFlags,
  signal: AbortSignal,
): Promise<void> {
  console.error(`${describeSetup(setup)}\n`);
  if (flags.logs) writeFileSync(flags.logs, '');
  const runner = new RoundRunner(underTest, rest, setup, signal);
  const rounds: ChaosRound[] = [];
  let nextAtMs = 0;
  const share = (): number => (flags.rounds ? rounds.length / flags.rounds : nextAtMs / flags.duration);
  try {
    // The run ends after a round from which the group has not healed.
    while (share() < 1 && rounds.at(-1)?.healedInMs !== null) {
      await sleep(Math.max(0, nextAtMs - runner.clock()), undefined, { signal });
      const number = rounds.length + 1;
      const sinceMs = Date.now();
      const round: ChaosRound = { ...(await runner.runRound(number)), log: [] };
      const log = underTest.log?.(sinceMs);
      if (flags.logs) appendFileSync(flags.logs, `=== Round ${number}\n${log}\n`);
      rounds.push(log && isBroken(round) ? { ...round, log: log.split('\n').slice(0, LOG_LINES_PER_ROUND) } : round);
      nextAtMs = Math.max(round.toMs, (round.faults[0]?.fromMs ?? 0) + (setup.deployed?.intervalMs ?? 0));
      console.error(describeRound(round, share()));
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    runner.poller.stop();
    publish(reportOf(setup, rounds, runner.poller.roles), flags);
  }
}

function publish(report: ChaosReport, { json, html }: ChaosFlags): void {
  console.log(json ? JSON.stringify(report) : `\n${renderText(report)}`);
  if (html) writeFileSync(html, renderHtml(report));
  if (!report.ok) process.exitCode = 1;
}

import { printable, table } from '../../base/table.ts';
import { formatDuration } from '../../config/kinds.ts';
import {
  GROUP_PROMISES,
  lengthOf,
  PROMISES,
  type PromiseFinding,
  type ChaosReport,
  type ChaosRound,
  type ChaosSetup,
  type ProxiedTotals,
} from './report.ts';

export const count = (number: number): string => number.toLocaleString('en-US');

export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export const time = (ms: number): string => (ms < 1_000 ? `${Math.round(ms)} ms` : `${(ms / 1_000).toFixed(1)} s`);

export function clock(ms: number): string {
  const seconds = Math.floor(ms / 1_000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

export function describeSetup(setup: ChaosSetup): string {
  const { seed, members, redis, mode, store, failureTimeoutMs, deployed, proxy } = setup;
  const timeout = formatDuration(failureTimeoutMs);
  const where = deployed
    ? `group ${deployed.namespace}/${deployed.group} on ${deployed.context ?? deployed.server}, `
    : '';
  const what = `${members.length} members, ${redis}, ${mode} mode, ${store} store, failure timeout ${timeout}`;
  const proxies = proxy ? `, ${proxy.names.length} proxies${proxy.durable ? '' : ' with --no-durable'}` : '';
  return printable(`Seed ${seed}: ${where}${what}${proxies}.`);
}

export const describeFaults = (round: ChaosRound): string => round.faults.map((fault) => fault.what).join(', and ');

export const describeFailovers = (round: ChaosRound): string =>
  round.failovers.map(({ to, cause, lossy }) => `${to} (${cause}${lossy ? ', lossy' : ''})`).join(', then ');

export const describeFinding = ({ promise, broken, detail }: PromiseFinding): string =>
  `${broken ? 'BROKEN' : 'Stated limit'}: ${PROMISES[promise]}. ${detail}`;

export const describeProxied = ({ lost, errors, closedConnections, longestWaitMs }: ProxiedTotals): string =>
  `${count(lost)} lost, ${plural(errors, 'error')}, ${count(closedConnections)} closed, longest wait ${time(longestWaitMs)}`;

/** A line of progress. `share` is how much of the run is done. */
export function describeRound(round: ChaosRound, share: number): string {
  const outcome = [
    round.failovers.length > 0 ? `now ${describeFailovers(round)}` : 'same primary',
    `outage ${time(lengthOf(round.outage))}`,
    `${round.writes.lost} lost`,
  ];
  const prefix = `${String(Math.min(100, Math.floor(share * 100))).padStart(3)}% ${`#${round.number}`.padStart(4)}`;
  const lines = [
    `${prefix}  ${describeFaults(round)}: ${outcome.join(', ')}`,
    ...(round.proxied ? [`through the proxies: ${describeProxied(round.proxied)}`] : []),
    ...round.findings.map(describeFinding),
  ];
  return lines.join('\n').replaceAll('\n', `\n${' '.repeat(prefix.length + 2)}`);
}

export function headline({ ok, rounds, durationMs }: ChaosReport): string {
  if (rounds.length === 0) return 'No round was finished.';
  const extent = `${rounds.length} ${rounds.length === 1 ? 'round' : 'rounds'} in ${clock(durationMs)}`;
  return ok ? `Every promise was kept through ${extent}.` : `A promise was broken, in a run of ${extent}.`;
}

export function figuresOf({ rounds, writes, proxied }: ChaosReport): [label: string, value: string][] {
  const failovers = rounds.flatMap((round) => round.failovers);
  const spread = (values: number[]): string => {
    values.sort((a, b) => a - b);
    return `median ${time(values[values.length >> 1] ?? 0)}, longest ${time(values.at(-1) ?? 0)}`;
  };
  return [
    ['Faults', count(rounds.flatMap((round) => round.faults).length)],
    ['Failovers', `${failovers.length}, ${failovers.filter((failover) => failover.lossy).length} reported as lossy`],
    ['Outage per round', spread(rounds.map((round) => lengthOf(round.outage)))],
    ['Time to heal', spread(rounds.flatMap((round) => round.healedInMs ?? []))],
    ['Lost writes', `${count(writes.lost)} of ${count(writes.acknowledged)} acknowledged`],
    ['Lost after WAIT', `${count(writes.lostConfirmed)} of ${count(writes.confirmed)} confirmed`],
    ['Overlaps', count(rounds.flatMap((round) => round.overlaps).length)],
    ...(proxied ? proxiedFiguresOf(proxied) : []),
  ];
}

function proxiedFiguresOf(totals: ProxiedTotals): [label: string, value: string][] {
  const { increments, lostIncrements, valuesGivenTwice, locks, lostLocks, locksGrantedTwice } = totals;
  return [
    ['Proxy: lost writes', `${count(totals.lost)} of ${count(totals.acknowledged)} acknowledged`],
    [
      'Proxy: lost increments',
      `${count(lostIncrements)} of ${count(increments)}, ${plural(valuesGivenTwice, 'value')} handed out twice`,
    ],
    ['Proxy: lost locks', `${count(lostLocks)} of ${count(locks)}, ${count(locksGrantedTwice)} granted twice`],
    ['Proxy: done twice', count(totals.doneTwice)],
    ['Proxy: errors', count(totals.errors)],
    ['Proxy: closed connections', count(totals.closedConnections)],
    ['Proxy: longest wait', time(totals.longestWaitMs)],
  ];
}

export function outcomesOf({
  rounds,
  faults,
  proxy,
}: ChaosReport): { title: string; broken: boolean; outcome: string }[] {
  return Object.entries(proxy ? PROMISES : GROUP_PROMISES).map(([promise, title]) => {
    const where = (broken: boolean): string =>
      rounds
        .filter((round) => round.findings.some((finding) => finding.promise === promise && finding.broken === broken))
        .map((round) => `#${round.number}`)
        .join(' ');
    const untested = promise === 'store-outage' && !faults.includes('store-outage');
    const kept = where(false) ? `kept; stated limit met in ${where(false)}` : untested ? 'not tested' : 'kept';
    return { title, broken: where(true) !== '', outcome: where(true) ? `BROKEN in ${where(true)}` : kept };
  });
}

function nextStep({ seed, deployed }: ChaosReport): string {
  if (!deployed) return `For the same faults and the members' logs, add: --seed ${seed} --logs FILE`;
  const pods = `-n ${deployed.namespace} -l redis-autopilot/group=${deployed.group}`;
  return `For the members' logs: kubectl logs ${pods} --all-containers --prefix --tail=-1`;
}

export function renderText(report: ChaosReport): string {
  if (report.rounds.length === 0) return headline(report);
  const outcomes = outcomesOf(report).map(({ title, outcome }) => [title, outcome]);
  return [
    table([], figuresOf(report)),
    table([], outcomes),
    headline(report) + (report.ok ? '' : `\n${nextStep(report)}`),
  ].join('\n\n');
}

/** Checks what the proxies' clients saw in one round against the promises and their stated limits. */
import type { Span } from '../../lab/write-audit.ts';
import { isOnlyStoreOutage } from '../findings.ts';
import type { InjectedFault } from '../group-under-test.ts';
import { lengthOf, type PromiseFinding, type PromiseName, type ProxiedTotals } from '../report.ts';
import { plural } from '../text.ts';
import type { LostWrite, ProxiedAudit } from './audit.ts';
import { hangsOf, type HangEvidence } from './hangs.ts';
import { argumentsOf, type Disturbance, type ProxiedCommand } from './history.ts';
import type { StatedLimit } from './stated-limits.ts';

export interface ProxiedEvidence extends HangEvidence {
  readonly audit: ProxiedAudit;
  readonly disturbances: readonly Disturbance[];
  readonly limitCovering: (write: Span) => StatedLimit | null;
}

const CIRCUMSTANCES = [
  [null, 'A replica was in sync, and no later failover was reported as lossy.'],
  ['lossy', 'A later failover was reported as lossy.'],
  ['no-voter', 'No replica was in sync.'],
] as const;

export function proxiedFindingsOf(evidence: ProxiedEvidence): PromiseFinding[] {
  const { audit, injected, limitCovering } = evidence;
  const findings: PromiseFinding[] = [];
  const broken = (promise: PromiseName, detail: string): number => findings.push({ promise, broken: true, detail });

  for (const [limit, circumstance] of CIRCUMSTANCES) {
    const lost = audit.lost.filter((write) => limitCovering(write) === limit);
    if (lost.length === 0) continue;
    findings.push({ promise: 'durable-writes', broken: !limit, detail: `${describeLoss(lost)} ${circumstance}` });
  }
  if (audit.lost.length > 0 && injected.every(({ fault }) => fault.planned)) {
    broken('planned-moves', `A planned move lost ${plural(audit.lost.length, 'write')} that a proxy had acknowledged.`);
  }
  const [twice] = audit.doneTwice;
  if (twice) broken('never-twice', `${plural(audit.doneTwice.length, 'write')} ran twice, the first on ${twice}.`);

  // A proxy that is itself stopped or killed does close its connections.
  const spared = evidence.disturbances.filter(
    ({ proxy }) => !injected.some((each) => each.proxiesHit?.includes(proxy)),
  );
  if (spared[0]) {
    const detail = `Clients were disturbed ${plural(spared.length, 'time')}. First, on ${spared[0].proxy}, ${spared[0].detail}`;
    if (isPlannedMove(injected)) broken('unseen-moves', detail);
    if (isOnlyStoreOutage(injected)) broken('store-outage', detail);
  }
  const hangs = hangsOf(evidence);
  if (hangs[0]) broken('no-hang', hangs.length > 1 ? `${hangs[0]} There were ${hangs.length} such waits.` : hangs[0]);
  return findings;
}

export function proxiedTotalsOf({ audit, disturbances, waits }: ProxiedEvidence): ProxiedTotals {
  const { acknowledged, lost, doneTwice } = audit;
  const givenTwice = lost.filter((write) => write.givenTwice);
  return {
    acknowledged: acknowledged.length,
    increments: countOf('INCR', acknowledged),
    locks: countOf('SET', acknowledged),
    lost: lost.length,
    lostIncrements: countOf('INCR', lost),
    lostLocks: countOf('SET', lost),
    valuesGivenTwice: countOf('INCR', givenTwice),
    locksGrantedTwice: countOf('SET', givenTwice),
    doneTwice: doneTwice.length,
    errors: disturbances.filter(({ kind }) => kind === 'error').length,
    closedConnections: disturbances.filter(({ kind }) => kind === 'closed').length,
    longestWaitMs: Math.round(waits.reduce((longest, wait) => Math.max(longest, lengthOf(wait)), 0)),
  };
}

/** A switchover, or a step of a rolling restart, which has one member down at a time. */
function isPlannedMove(injected: readonly InjectedFault[]): boolean {
  const onGroup = injected.filter(({ fault }) => fault.kind !== 'proxy');
  const stops = onGroup.filter(({ fault }) => fault.kind !== 'switchover');
  const isOneAtATime = stops.length <= 1 && stops.every(({ member }) => member !== null);
  return onGroup.length > 0 && onGroup.every(({ fault }) => fault.planned) && isOneAtATime;
}

function describeLoss(lost: readonly LostWrite[]): string {
  const givenTwice = lost.filter((write) => write.givenTwice);
  const kinds = [
    plural(countOf('SADD', lost), 'set member'),
    `${plural(countOf('INCR', lost), 'increment')} (${plural(countOf('INCR', givenTwice), 'value')} handed out twice)`,
    `${plural(countOf('SET', lost), 'lock')} (${countOf('SET', givenTwice)} granted twice)`,
  ];
  const first = lost
    .slice(0, 1)
    .map((write) => `"${write.name} ${argumentsOf(write).join(' ')}" through ${write.proxy}`);
  return `Acknowledged and gone: ${kinds.join(', ')}. The first was ${first.join()}.`;
}

function countOf(name: ProxiedCommand['name'], writes: readonly ProxiedCommand[]): number {
  return writes.filter((write) => write.name === name).length;
}

/** Checks the network path from this host to each member, and shows the troubles that the members report. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { formatAddress } from '../../base/address.ts';
import { describeError, errorCode } from '../../base/errors.ts';
import { votersOf, type GroupRecord, type MemberEntry } from '../../core/model/record.ts';
import { describeMix } from '../../core/model/server-versions.ts';
import { isWarning } from '../../core/model/status.ts';
import { timingOf } from '../../core/timing.ts';
import { getStatus } from '../../adapters/http/get.ts';
import { dial, InterceptedError } from '../../adapters/peers/handshake.ts';
import { askMember, outsiderTroubles, type MemberAnswer } from '../../client/group-status.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import { formatDuration } from '../../config/kinds.ts';
import type { Settings } from '../../config/schema.ts';
import { fail, ok, warn, type DoctorFinding } from './finding.ts';

const TIMEOUT_MS = 3000;
const SAMPLES = 3;

/** The secret is checked only if `isMember`, because only a member's settings hold it. */
export async function checkMembers(
  settings: Settings,
  record: GroupRecord,
  isMember: boolean,
): Promise<DoctorFinding[]> {
  const each = record.members.map((member) => checkMember(settings, record, member, isMember));
  const asked = Promise.all(record.members.map((member) => askMember(member, settings.group)));
  const [statuses, ...findings] = await Promise.all([asked, ...each]);
  const outsider = await outsiderTroubles(settings, statuses);
  return [
    checkGroup(record),
    ...outsider.map(({ code, reason, remedy }) => fail('trouble', `${code}: ${reason}`, remedy)),
    ...checkVersions(statuses),
    ...findings.flat(),
  ];
}

/** The members report a mix only once it has lasted, and this check does not wait for that. */
function checkVersions(statuses: readonly (MemberAnswer | null)[]): DoctorFinding[] {
  const mix = describeMix(statuses.flatMap((status) => status?.members.find(({ name }) => name === status.name) ?? []));
  return mix ? [warn('versions', mix.reason, mix.remedy)] : [];
}

function checkGroup(record: GroupRecord): DoctorFinding {
  if (record.state === 'electing') {
    return warn('group', `An election is open: ${record.election.reason}.`, 'See `redis-autopilot status`.');
  }
  const [voters, replicas] = [votersOf(record).length, record.members.length - 1];
  const message = `${record.primary.name} is the primary. Replicas in sync: ${voters} of ${replicas}.`;
  if (replicas === 0) return warn('group', `${message} Nobody could take over.`, 'Start two more members.');
  return voters < replicas ? warn('group', message, 'See `redis-autopilot status`.') : ok('group', message);
}

async function checkMember(
  settings: Settings,
  record: GroupRecord,
  member: MemberEntry,
  isMember: boolean,
): Promise<DoctorFinding[]> {
  const { name, host, httpPort, redisPort, sentinelPort } = member;
  const ports = Object.entries({ HTTP: httpPort, Redis: redisPort, Sentinel: sentinelPort }).filter(([, port]) => port);
  const trips = await Promise.all(ports.map(([, port]) => roundTrip(host, port)));
  const findings = ports.flatMap(([what, port], at) => {
    if (typeof trips[at] === 'number') return [];
    const message = `Cannot reach the ${what} port of ${name} at ${formatAddress(host, port)} (${trips[at]}).`;
    return [fail('member', message, "Start it, open that port in the firewall, or correct that member's --advertise.")];
  });
  const [tripMs] = trips;
  if (typeof tripMs !== 'number') return findings;

  const status = await getStatus({ host, port: httpPort });
  if (status?.name !== name || status.group !== settings.group) {
    const message = `What listens at ${formatAddress(host, httpPort)} does not answer as the agent of ${name}.`;
    return [...findings, fail('member', message, 'Check that the agent runs, and that the address is still its own.')];
  }
  return [
    ...findings,
    checkRoundTrip(name, tripMs, record.timeoutMs),
    ...(isMember ? await checkSecret(settings, member) : []),
    ...status.troubles
      .filter(({ code }) => code !== 'mixed-versions')
      .map(({ code, reason, remedy }) =>
        (code === 'paused' || isWarning(code) ? warn : fail)('trouble', `${name} reports ${code}: ${reason}`, remedy),
      ),
  ];
}

/** A lease is renewed by a heartbeat and its answer, so a round trip must be well within one heartbeat interval. */
export function checkRoundTrip(name: string, tripMs: number, timeoutMs: number): DoctorFinding {
  const { heartbeatMs } = timingOf(timeoutMs);
  const message = `The round trip to ${name} takes ${tripMs.toFixed(1)} ms. The failure timeout is ${formatDuration(timeoutMs)}.`;
  if (tripMs <= heartbeatMs / 2) return ok('member', message);
  const remedy = `Set AUTOPILOT_FAILURE_TIMEOUT to ${Math.ceil(tripMs / 50)}s or more, or move the members closer together.`;
  return (tripMs <= heartbeatMs ? warn : fail)('member', message, remedy);
}

/** Gives the time of the quickest of a few TCP handshakes, in milliseconds, or else why connecting failed. */
async function roundTrip(host: string, port: number): Promise<number | string> {
  let bestMs = Infinity;
  for (let sample = 0; sample < SAMPLES; sample++) {
    let startedAtMs = performance.now();
    const socket = connect({ host, port }).on('lookup', () => (startedAtMs = performance.now()));
    try {
      await once(socket, 'connect', { signal: AbortSignal.timeout(TIMEOUT_MS) });
      bestMs = Math.min(bestMs, performance.now() - startedAtMs);
    } catch (error) {
      return errorCode(error) === 'ABORT_ERR' ? 'no answer' : (errorCode(error) ?? describeError(error));
    } finally {
      socket.on('error', () => {}).destroy();
    }
  }
  return bestMs;
}

/** Runs the peers' handshake with the member, as an agent does when it only wants to ask for the record. */
async function checkSecret(settings: Settings, { name, host, httpPort }: MemberEntry): Promise<DoctorFinding[]> {
  const self = { group: settings.group, name: 'doctor', incarnation: randomUUID(), keyring: keyringOf(settings) };
  try {
    const { channel } = await dial({ host, port: httpPort }, self, null, AbortSignal.timeout(TIMEOUT_MS));
    channel.close();
    return [];
  } catch (error) {
    if (error instanceof InterceptedError) {
      return [fail('member', `Cannot link to ${name}: ${error.message}.`, 'See docs/platforms.md.')];
    }
    const remedy = 'Give all members, and this command, the same secret or Redis password, and the same TLS authority.';
    return [fail('secret', `${name} does not take this host for a member: ${describeError(error)}.`, remedy)];
  }
}

/** The page as HTML. Whatever a member, a hook or the store has said goes through `markup`, and so stays text. */
import { formatAddress } from '../../base/address.ts';
import { markup, Markup } from '../../base/markup.ts';
import { formatBytes } from '../../base/table.ts';
import type { GroupStatus, GroupTrouble, MemberAnswer, MemberRow } from '../../client/group-status.ts';
import { headlineOf, type Headline } from '../../client/headline.ts';
import { describeOtherWrites } from '../../client/other-writes.ts';
import { isFailure, type RoleChange } from '../../core/model/record.ts';
import { mayStopWrites } from '../../core/model/status.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

export interface PageFacts {
  /** The member whose agent serves the page. */
  readonly shownBy: string;
  readonly status: GroupStatus;
  readonly history: readonly RoleChange[];
  readonly answers: readonly MemberAnswer[];
  readonly nowMs: number;
}

/** The style's classes of colour. Words always say the same. */
type Tone = 'good' | 'warn' | 'bad' | 'plain';

const TONES: Record<Headline['writes'], Tone> = { taken: 'good', refused: 'bad', unknown: 'warn', standby: 'plain' };

export function renderPage({ shownBy, status, history, answers, nowMs }: PageFacts): string {
  const { writes, summary, cause } = headlineOf(status);
  const { group, epoch, troubles, members } = status;
  const isKnown = status.state !== 'unknown';
  const changes = history.toReversed().map((change) => changeOf(change, nowMs));
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${group}: ${summary}</title>
<link rel="icon" href="data:,">
<style>${new Markup(STYLE)}</style>
<div id="lost" role="alert" hidden><b>The agent of ${shownBy} is out of reach.</b> This is the group as it was at <time></time>.</div>
<main>
<header id="headline" aria-live="polite"><div class="card ${TONES[writes]}">
  <p class="dim">Group ${group}${isKnown ? `, epoch ${epoch}` : ''}</p><h1>${summary}</h1><p>${cause ?? ''}</p>
</div></header>
<section id="troubles">${troubles.length > 0 ? markup`<h2>Troubles</h2>${troubles.map(troubleOf)}` : ''}</section>
<section id="members">${isKnown ? membersOf(members, troubles) : ''}</section>
<section id="backup">${isKnown ? markup`<h2>Backup</h2><div class="card">${backupOf(answers, status.primary, nowMs)}</div>` : ''}</section>
<section id="changes">${changes.length > 0 ? markup`<h2>Changes of primary</h2><ol class="card">${changes}</ol>` : ''}</section>
<footer id="footer">As the agent of ${shownBy} sees it. The page updates by itself. <a href="status">JSON</a> · <a href="metrics">Metrics</a></footer>
</main>
<script>${new Markup(SCRIPT)}</script>
`.source;
}

function troubleOf(trouble: GroupTrouble): Markup {
  const { code, members, reason, remedy } = trouble;
  return markup`<div class="card ${mayStopWrites(trouble) ? 'bad' : 'warn'}">
  <p><b>${code}</b> <span class="dim">${members.join(', ')}</span></p><p>${reason}</p><p class="dim">${remedyOf(remedy)}</p></div>`;
}

/** A remedy may end in a command, which gets a line of its own. */
function remedyOf(remedy: string): Markup {
  const at = remedy.lastIndexOf(': redis-autopilot ') + 1;
  const command = remedy.slice(at + 1);
  return at === 0 || command.includes('. ')
    ? markup`${remedy}`
    : markup`${remedy.slice(0, at)} <code>${command}</code>`;
}

function membersOf(members: readonly MemberRow[], troubles: readonly GroupTrouble[]): Markup {
  return markup`<h2>Members</h2><div class="card"><table>
  <thead><tr><th>Name<th>Role<th>State<th>Lag<th>Version</thead>
  <tbody>${members.map((member) => rowOf(member, troubles))}</tbody>
</table></div>`;
}

function rowOf(member: MemberRow, troubles: readonly GroupTrouble[]): Markup {
  const { name, host, redisPort, role, lagBytes, server } = member;
  const [tone, state, detail] = stateOf(member, troubles);
  const lag =
    role === 'replica' && lagBytes !== null
      ? markup`<td data-label="Lag">${formatBytes(lagBytes)}</td>`
      : markup`<td></td>`;
  return markup`<tr><td><b>${name}</b><small>${formatAddress(host, redisPort)}</small></td>
  <td>${role === 'primary' ? markup`<b>primary</b>` : role === 'parked' ? 'waiting' : role}</td>
  <td class="${tone}"><b>${state}</b><small>${detail ?? ''}</small></td>${lag}<td>${server ?? ''}</td></tr>`;
}

function stateOf(
  member: MemberRow,
  troubles: readonly GroupTrouble[],
): [tone: Tone, state: string, detail?: string | null] {
  if (!member.answered) return ['bad', 'no answer'];
  if (member.maintenance) return ['warn', 'in maintenance'];
  if (member.ready) return ['good', 'ready'];
  const trouble = troubles.find((each) => mayStopWrites(each) && each.members.includes(member.name));
  return ['warn', 'not ready', trouble ? `see ${trouble.code}` : member.reason];
}

/** Only the primary's agent takes backups, and so knows of them. */
function backupOf(answers: readonly MemberAnswer[], primary: string | null, nowMs: number): Markup {
  const backup = answers.find(({ name }) => name === primary)?.backup;
  if (backup === null) return markup`<p>Backups are off.</p>`;
  if (backup === undefined) return markup`<p>Not known until a primary says.</p>`;
  const { lastSnapshotMs, streamedUntilMs } = backup;
  return markup`<p>Last snapshot: ${lastSnapshotMs ? timeOf(lastSnapshotMs, nowMs) : 'none known yet'}</p>
  ${streamedUntilMs ? markup`<p>Continuous backup holds the writes until ${timeOf(streamedUntilMs, nowMs)}</p>` : ''}`;
}

function changeOf(change: RoleChange, nowMs: number): Markup {
  const { epoch, atMs, from, to, cause, reason, durationMs, lossy, discardedBytes } = change;
  const tone = lossy ? 'bad' : isFailure(cause) || discardedBytes ? 'warn' : 'good';
  const others = describeOtherWrites(change);
  const writes = markup`Confirmed writes: ${lossy ? markup`<b>may be lost</b>` : 'safe'}. ${others ? `Others: ${others}.` : ''}`;
  return markup`<li class="${tone}"><p><strong>${from === null ? to : `${from} → ${to}`}</strong> ${cause}: ${reason}</p>
  <small>${timeOf(atMs, nowMs)}, epoch ${epoch}. ${from === null ? '' : markup`It took ${Math.round(durationMs)} ms. ${writes}`}</small></li>`;
}

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** An age in whole minutes at the least, so that the text stays still while it is read. */
function timeOf(atMs: number, nowMs: number): string {
  const utc = String(new Date(atMs).toJSON()).replace(/T(.{8}).*/, ' $1 UTC');
  const [unit, unitMs] = UNITS.find(([, ms]) => nowMs - atMs >= ms) ?? [];
  if (!unit) return `${utc} (just now)`;
  const count = Math.floor((nowMs - atMs) / unitMs);
  return `${utc} (${count} ${unit}${count === 1 ? '' : 's'} ago)`;
}

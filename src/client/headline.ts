import { mayStopWrites } from '../core/model/status.ts';
import type { GroupStatus, GroupTrouble } from './group-status.ts';

/** What a person wants to know first. */
export interface Headline {
  readonly writes: 'taken' | 'refused' | 'unknown' | 'standby';
  /** Whether the group takes writes. It has no full stop, and begins in lower case or with a name. */
  readonly summary: string;
  /** If it takes none, the sentence that best says why. */
  readonly cause: string | null;
}

export function headlineOf(group: GroupStatus): Headline {
  const { state, primary, writable, standby, members } = group;
  if (state === 'unknown') {
    return { writes: 'unknown', summary: 'this agent does not know the group yet', cause: causeOf(group) };
  }
  const doubt = standby ? undefined : doubtAbout(group);
  if (doubt) return { writes: 'unknown', summary: `WRITES MAY FAIL on the primary, ${primary}`, cause: doubt.reason };
  if (writable) return { writes: 'taken', summary: `${primary} is the primary and takes writes`, cause: null };
  if (!members.some(({ answered }) => answered)) {
    const last = primary === null ? 'The record has no primary.' : `The record has ${primary} as the primary.`;
    return { writes: 'unknown', summary: 'NO MEMBER ANSWERS from here', cause: last };
  }
  if (primary === null)
    return { writes: 'refused', summary: 'NO WRITES, as there is no primary', cause: causeOf(group) };
  if (standby) return standbyHeadline(group);
  const isCutOff = members.filter(({ answered }) => answered).length * 2 < members.length;
  if (isCutOff && group.troubles.some(({ code }) => code === 'no-lease')) {
    const summary = `NO WRITES on ${primary}, and the others may have a new primary`;
    return { writes: 'refused', summary, cause: causeOf(group) };
  }
  const summary =
    writable === null ? 'NO WRITES that the members in reach know of' : `NO WRITES, as ${primary} refuses them`;
  return { writes: 'refused', summary, cause: causeOf(group) };
}

function standbyHeadline(group: GroupStatus): Headline {
  const { primary, members, troubles } = group;
  const isSilent = members.some(({ name, answered }) => name === primary && !answered);
  const cause = isSilent ? causeOf(group) : (troubles.find(({ code }) => code === 'source-down')?.reason ?? null);
  const summary = `${primary} is the primary of a STANDBY, read-only until promoted`;
  return { writes: cause === null ? 'standby' : 'unknown', summary, cause };
}

/**
 * The primary's agent says what it has told Redis to do. A Redis that hangs or cannot save takes no writes all the same,
 * and one that only turns its agent away serves on.
 */
function doubtAbout({ primary, writable, troubles }: GroupStatus): GroupTrouble | undefined {
  const codes = writable ? ['redis-down', 'redis-refuses', 'unfit'] : ['redis-refuses'];
  return troubles.find(({ code, members }) => codes.includes(code) && members.some((name) => name === primary));
}

function causeOf({ members, primary, troubles }: GroupStatus): string | null {
  const silent = members.filter(({ answered }) => !answered).map(({ name }) => name);
  // Fewer than half are no reason to refuse writes, unless the primary is among them.
  if (silent.some((name) => name === primary) || (silent.length > 0 && silent.length * 2 >= members.length)) {
    const who = silent.map((name) => (name === primary ? `${name} (the primary)` : name)).join(', ');
    const isOne = silent.length === 1;
    const lost = isOne
      ? `${who} does not answer.`
      : `${silent.length} of ${members.length} members do not answer: ${who}.`;
    return troubles.some(({ code }) => code === 'store-unavailable') ? `${lost} The store is out of reach too.` : lost;
  }
  return troubles.find((trouble) => trouble.code !== 'no-answer' && mayStopWrites(trouble))?.reason ?? null;
}

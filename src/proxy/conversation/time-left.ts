import { requestFrame, type Frame, type Word } from '../protocol/frame.ts';

/** A timeout of 0 means for ever, and Redis 6.2 rounds down. */
const SHORTEST_MS = 10;

/** Where a blocking command has its timeout, and how many milliseconds its unit is. */
function timeoutOf(name: string, words: readonly Word[]): { index: number; unitMs: number } | null {
  if (/^b(lpop|rpop|rpoplpush|lmove|zpopmin|zpopmax)$/.test(name)) return { index: words.length - 1, unitMs: 1000 };
  if (name === 'blmpop' || name === 'bzmpop') return { index: 1, unitMs: 1000 };
  if (name === 'wait' || name === 'waitaof') return { index: words.length - 1, unitMs: 1 };
  if (name !== 'xread' && name !== 'xreadgroup') return null;
  for (let at = 1; at < words.length; at++) {
    const option = words[at]?.toLowerCase();
    if (option === 'streams') return null;
    if (option === 'block') return { index: at + 1, unitMs: 1 };
    if (option === 'group') at += 2;
  }
  return null;
}

/** A blocking command with the time that it has left. Null if it has no timeout that the proxy knows of. */
export function withTimeLeft(name: string, words: readonly Word[], waitedMs: number): Frame | null {
  const timeout = timeoutOf(name, words);
  const given = (timeout && words[timeout.index]) ?? '';
  if (!timeout || !(timeout.unitMs === 1 ? /^\d{1,12}$/ : /^\d{1,9}(\.\d+)?$/).test(given)) return null;
  const givenMs = Number(given) * timeout.unitMs;
  if (givenMs <= SHORTEST_MS) return null;
  const leftMs = Math.max(SHORTEST_MS, Math.round(givenMs - waitedMs));
  return requestFrame(words.with(timeout.index, String(leftMs / timeout.unitMs)));
}

import { UserError } from '../base/errors.ts';
import { duration } from './kinds.ts';

const TEN_YEARS_MS = 3650 * 86_400_000;
const TIME = /^(\d{4}-\d\d-\d\d)[T ]\s*(\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?\s*(Z|UTC|[+-]\d\d(?::?\d\d)?)?$/;
const REMEDY = 'Write it like 2026-03-01T14:05:00Z, "2026-03-01 15:05 +01:00" or "10m ago".';

/** Reads the time of a restore. A time without a zone is refused, since a wrong guess would restore the wrong hour. */
export function parseTime(given: string, nowMs: number): number {
  const text = given.trim().slice(0, 100);
  const refusal = (why: string): UserError => new UserError(`The time ${JSON.stringify(text)} ${why}.`, REMEDY);
  if (/\sago$/i.test(text)) {
    try {
      return nowMs - duration(1, TEN_YEARS_MS).parse(text.slice(0, -4), String);
    } catch {
      throw refusal('cannot be read');
    }
  }
  const [, day, clock, seconds = ':00', zone] = TIME.exec(text.toUpperCase()) ?? [];
  if (!day) throw refusal('cannot be read');
  if (!zone) throw refusal('has no time zone');
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}` : 'Z';
  const atMs = Date.parse(`${day}T${clock}${seconds}${offset}`);
  // JavaScript takes 30 February for a day in March.
  if (Number.isNaN(atMs) || !new Date(day).toISOString().startsWith(day)) throw refusal('does not exist');
  if (atMs > nowMs) throw refusal('is in the future');
  return atMs;
}

import { describe, expect, test } from 'vitest';
import { auditWrites } from '../../src/tools/lab/write-audit.ts';

/** Each write is [member, term, sentAtMs, ackedAtMs, ...marks]. */
function verdictOf(rows, toMs = rows.at(-1)[3]) {
  const writes = rows.map(([member, term, sentAtMs, ackedAtMs, ...marks], id) => {
    return { id: String(id), member, term, sentAtMs, ackedAtMs, confirmed: marks.includes('confirmed') };
  });
  const survivors = new Set(writes.filter((_, id) => !rows[id].includes('lost')).map((write) => write.id));
  return auditWrites({ writes, refusals: [], fromMs: 0, toMs }, survivors);
}

describe('the judge', () => {
  test('counts lost writes, and takes them for part of the outage', () => {
    const verdict = verdictOf([
      ['a', 'x', 0, 1, 'confirmed'],
      ['a', 'x', 10, 11, 'confirmed', 'lost'],
      ['a', 'x', 20, 21, 'lost'],
      ['b', 'y', 50, 51],
    ]);
    expect(verdict).toMatchObject({ acknowledged: 4, confirmed: 2, outageMs: 50, overlaps: [] });
    expect(verdict.lost.map((write) => write.id)).toEqual(['1', '2']);
    expect(verdict.lostConfirmed.map((write) => write.id)).toEqual(['1']);
  });

  test('sees an outage that never ended', () => {
    expect(verdictOf([['a', 'x', 0, 1]], 901).outageMs).toBe(900);
  });

  test("sees a single write that the old primary took after the new one's first", () => {
    const rows = [
      ['a', 'x', 0, 1],
      ['b', 'y', 10, 11],
      ['a', 'x', 15, 16],
      ['b', 'y', 20, 21],
    ];
    expect(verdictOf(rows).overlaps).toEqual([{ members: ['a', 'b'], fromMs: 11, toMs: 15 }]);
  });

  test('takes neither a late reply nor a second term for an overlap', () => {
    const rows = [
      ['a', 'x', 0, 1],
      ['b', 'y', 10, 11],
      ['a', 'x', 2, 16],
      ['b', 'y', 20, 21],
      ['a', 'z', 30, 31],
    ];
    expect(verdictOf(rows).overlaps).toEqual([]);
  });
});

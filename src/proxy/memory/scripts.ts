import { createHash } from 'node:crypto';
import type { Word } from '../protocol/frame.ts';

const MAX_SCRIPTS = 1000;
const MAX_BYTES = 4 * 1024 * 1024;

/**
 * The scripts that clients have loaded. From Redis 7 on a replica lacks its primary's scripts, and a client cannot
 * recover from NOSCRIPT inside MULTI. So each new primary is given them. The least recently used make room.
 */
export class Scripts {
  private readonly bySha = new Map<string, Buffer>();
  private bytes = 0;

  add(body: Word): void {
    const sha = createHash('sha1').update(body, 'latin1').digest('hex');
    if (this.bySha.has(sha)) return this.noteUse(sha);
    this.bySha.set(sha, Buffer.from(body, 'latin1'));
    this.bytes += body.length;
    for (const [oldest, { length }] of this.bySha) {
      if (this.bySha.size <= MAX_SCRIPTS && this.bytes <= MAX_BYTES) return;
      this.bySha.delete(oldest);
      this.bytes -= length;
    }
  }

  noteUse(digest: Word): void {
    const sha = digest.toLowerCase();
    const body = this.bySha.get(sha);
    if (!body) return;
    this.bySha.delete(sha);
    this.bySha.set(sha, body);
  }

  clear(): void {
    this.bySha.clear();
    this.bytes = 0;
  }

  all(): Buffer[] {
    return [...this.bySha.values()];
  }
}

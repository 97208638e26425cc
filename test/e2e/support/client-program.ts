// Runs in a container beside the group. It writes through one address, as an application would, and records every
// acknowledgement.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo, infoField } from '../../../src/tools/lab/client.ts';
import { auditWrites } from '../../../src/tools/lab/write-audit.ts';
import { answerRequests } from './requests.ts';

const KEY = 'writes';
const PAUSE_MS = 10;
const REDIAL_MS = 25;
/** A connection attempt gets half of this. */
const REPLY_TIMEOUT_MS = 1000;

let target;
/** The n of `WAIT n`. */
let confirmations = 1;
let writes = [];
let nextId = 0;

async function write(redis, confirms) {
  const id = String(nextId++);
  const sentAtMs = performance.now();
  const replies = await redis.pipeline().sadd(KEY, id).info('replication').exec();
  const error = replies.find(([failure]) => failure)?.[0];
  if (error) throw error;
  // The address hides which member answered, but every promotion brings a new replication id.
  const term = infoField(replies[1][1], 'master_replid');
  const entry = { id, member: term, term, sentAtMs, ackedAtMs: performance.now(), confirmed: false };
  writes.push(entry);
  const needed = confirmations;
  if (confirms) entry.confirmed = (await redis.wait(needed, REPLY_TIMEOUT_MS / 4)) >= needed;
}

async function keepWriting(confirms) {
  for (;;) {
    let redis;
    try {
      redis = await connectTo(target, REPLY_TIMEOUT_MS);
      for (;;) {
        await write(redis, confirms);
        await sleep(confirms ? 5 * PAUSE_MS : PAUSE_MS);
      }
    } catch {
      redis?.disconnect();
      await sleep(REDIAL_MS);
    }
  }
}

let judged = 0;

answerRequests({
  start(given) {
    target = given;
    void keepWriting(false);
    void keepWriting(true);
  },
  confirmWith(count) {
    confirmations = count;
  },
  /** Whether writes that were sent from now on are confirmed within a second. */
  async confirms() {
    const seen = writes.length;
    for (let waited = 0; waited < 20; waited++) {
      await sleep(50);
      if (writes.slice(seen + 2).some(({ confirmed }) => confirmed)) return true;
    }
    return false;
  },
  /** Losses count among all writes so far; the outage is that since the last verdict. */
  async verdict() {
    const all = [...writes];
    const redis = await connectTo(target);
    const survivors = new Set(await redis.smembers(KEY).finally(() => redis.disconnect()));
    const span = (list) => ({ writes: list, refusals: [], fromMs: list[0].ackedAtMs, toMs: list.at(-1).ackedAtMs });
    const [whole, recent] = [all, all.slice(judged)].map((list) => auditWrites(span(list), survivors));
    // A loss is reported once.
    const lost = new Set(whole.lost);
    writes = writes.filter((entry) => !lost.has(entry));
    judged = all.length - lost.size - 1;
    return {
      acknowledged: recent.acknowledged,
      confirmed: recent.confirmed,
      lost: whole.lost.length,
      lostConfirmed: whole.lostConfirmed.length,
      overlaps: recent.overlaps.length,
      outageMs: Math.round(recent.outageMs),
    };
  },
});

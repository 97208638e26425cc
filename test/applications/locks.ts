import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';

const PAUSE_MS = 20;

/** An ioredis client at each address takes the same locks, one after another, with `SET NX`. None is ever released. */
export class LockRace {
  #prefix = `lock:${randomUUID()}`;
  #isOver = false;
  /** For each address, the numbers of the locks that it was granted. */
  #grants;
  #clients;

  constructor(targets) {
    this.#clients = targets.map(({ host, redisPort, password }) =>
      new Redis({ host, port: redisPort, password }).on('error', () => {}),
    );
    this.#grants = targets.map(() => []);
    this.#clients.forEach((redis, at) => void this.#takeLocks(redis, this.#grants[at]));
  }

  /** How many locks each address has been granted. */
  get granted() {
    return this.#grants.map(({ length }) => length);
  }

  /** Asks for every granted lock once more, so that one which only a lost primary knew of is granted again. */
  async countGrantedTwice() {
    this.#isOver = true;
    const grants = this.#grants.flat();
    const locks = [...new Set(grants)];
    const again = await Promise.all(locks.map((lock) => this.#take(this.#clients.at(-1), lock)));
    return grants.length - locks.length + again.filter(Boolean).length;
  }

  stop() {
    this.#isOver = true;
    for (const redis of this.#clients) redis.disconnect();
  }

  async #take(redis, lock) {
    return (await redis.set(`${this.#prefix}:${lock}`, 'taken', 'NX')) === 'OK';
  }

  async #takeLocks(redis, grants) {
    for (let lock = 0; !this.#isOver; lock++) {
      if (await this.#take(redis, lock).catch(() => false)) grants.push(lock);
      await sleep(PAUSE_MS);
    }
  }
}

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { APPLICATIONS } from './catalog.ts';
import { STEADY } from './pace.ts';
import { SupervisedProcess } from './process.ts';

/** One application at one address. It is asked for one write after another, and all that comes of each is recorded. */
export class Application {
  /** Set to ask for no more writes. */
  held = false;
  pace = STEADY;
  /** The acknowledged writes, each with its time, that the last `count` missed. */
  lost = [];
  #stopped = false;
  #answer = null;
  #nextId = 0;
  #acknowledged = [];
  #errors = [];
  /** The ids of the jobs that have run. */
  #ran = [];
  /** The writes that were acknowledged or, with a worker, the jobs that have run. */
  #completed = [];
  #since = { id: 0, atMs: 0, exits: 0 };

  constructor(library, address, { runtimes, folder, launcher = [], workerLauncher = launcher, env, log }) {
    const { writer, worker, fragile = false, redeliveryMs = 0 } = APPLICATIONS[library];
    this.library = library;
    this.name = `${library} by ${address} address`;
    const label = `${library}-${address}`.toLowerCase();
    // A group may still hold what an earlier suite wrote.
    this.key = `${label}-${randomBytes(3).toString('hex')}`;
    this.fragile = fragile;
    this.redeliveryMs = redeliveryMs;
    this.log = (line) => log(label, line);
    const options = { cwd: folder, env: { PATH: process.env.PATH, ...runtimes.env, ...env, KEY: this.key } };
    const start = (prefix, command, listeners) =>
      new SupervisedProcess([...prefix, ...command(runtimes, this.key, env.ADVISED)], options, {
        log: this.log,
        ...listeners,
      });
    this.writer = start(launcher, writer, {
      onLine: (line) => (/^(ok$|failed)/.test(line) ? this.#answer?.(line) : this.log(line)),
      onExit: () => this.#answer?.('failed with its process'),
    });
    this.worker = worker && start(workerLauncher, worker, { onLine: (line) => this.#onWorkerLine(line) });
    void this.#keepWriting();
  }

  /** Gives a function that tells whether a write asked for after now has gone all the way. */
  watchProgress() {
    const firstId = this.#nextId;
    return () => this.#completed.some(({ id }) => id >= firstId);
  }

  /** No write is under way, and every acknowledged job has run. */
  get isIdle() {
    return this.#answer === null && (!this.worker || this.#missingFrom(this.#ran).length === 0);
  }

  /** Forgets what has happened so far. */
  beginCount() {
    this.#since = { id: this.#nextId, atMs: performance.now(), exits: this.#exits };
    this.#errors = [];
  }

  forgetStalls() {
    this.#since.atMs = performance.now();
  }

  /** The times since `beginCount` between one write that went all the way and the next. The last is still open. */
  get gapsMs() {
    const { atMs: sinceMs } = this.#since;
    const times = [
      sinceMs,
      ...this.#completed.map(({ atMs }) => atMs).filter((atMs) => atMs > sinceMs),
      performance.now(),
    ];
    return times.slice(1).map((atMs, at) => atMs - times[at]);
  }

  get longestStallMs() {
    return Math.round(Math.max(...this.gapsMs));
  }

  firstAcknowledgementAfter(earliestMs) {
    return this.#acknowledged.find(({ atMs }) => atMs > earliestMs)?.atMs;
  }

  /** What became of the writes since `beginCount`. `redis` is a connection to the primary. */
  async count(redis) {
    const done = this.worker ? this.#ran : (await redis.lrange(this.key, 0, -1)).map(Number);
    const recent = done.filter((id) => id >= this.#since.id);
    for (const id of recent.filter((each, at) => recent.indexOf(each) !== at)) {
      const { atMs } = this.#completed.findLast((each) => each.id === id) ?? {};
      this.log(`${id} ran twice, at ${new Date(performance.timeOrigin + atMs).toJSON()}`);
    }
    this.lost = this.#missingFrom(done);
    return {
      errors: this.#errors,
      lost: this.lost.length,
      twice: recent.length - new Set(recent).size,
      exits: this.#exits - this.#since.exits,
    };
  }

  restart() {
    const errors = [...this.#errors];
    for (const each of [this.writer, this.worker]) each?.restart();
    this.#errors = errors;
  }

  stop() {
    this.#stopped = true;
    for (const each of [this.writer, this.worker]) each?.stop();
  }

  get #exits() {
    return this.writer.exits + (this.worker?.exits ?? 0);
  }

  #missingFrom(ids) {
    const found = new Set(ids);
    return this.#acknowledged.filter(({ id }) => id >= this.#since.id && !found.has(id));
  }

  async #keepWriting() {
    while (!this.#stopped) {
      const answer = !this.held && this.writer.running ? await this.#write(this.#nextId++) : null;
      const { writePauseMs, jobPauseMs, retryPauseMs } = this.pace;
      const pauseMs = this.worker ? jobPauseMs : writePauseMs;
      if (answer === 'ok' && this.worker) await this.#awaitWorker();
      await sleep(answer?.startsWith('failed') ? (retryPauseMs ?? pauseMs) : pauseMs);
    }
  }

  /** The wait has an end, since the job may be lost. */
  async #awaitWorker() {
    const awaitedId = this.#nextId - 1 - this.pace.jobsAhead;
    const endsAtMs = performance.now() + STEADY.jobPauseMs;
    while ((this.#ran.at(-1) ?? -1) < awaitedId && performance.now() < endsAtMs) await sleep(1);
  }

  #write(id) {
    return new Promise((resolve) => {
      this.#answer = (line) => {
        this.#answer = null;
        if (line === 'ok') this.#acknowledged.push({ id, atMs: performance.now() });
        if (line === 'ok' && !this.worker) this.#completed.push({ id, atMs: performance.now() });
        if (line !== 'ok') {
          this.#errors.push(line.slice('failed '.length));
          this.log(line);
        }
        resolve(line);
      };
      this.writer.send(id);
    });
  }

  #onWorkerLine(line) {
    const [, id] = /^ran (\d+)$/.exec(line) ?? [];
    if (id === undefined)
      return /INFO: (start|done)|^\S+ \S+: (Job OK|common\.)|^\S+ Result is kept/.test(line) || this.log(line);
    this.#ran.push(Number(id));
    this.#completed.push({ id: Number(id), atMs: performance.now() });
  }
}

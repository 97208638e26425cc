import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { Application } from './application.ts';
import { ADDRESSES, APPLICATIONS } from './catalog.ts';

/** Longer than any wait of a library's own, short of TCP's. */
const PATIENCE_MS = 30_000;
const START_MS = 150_000;

/** Every application at once, each by Sentinel address, by plain address and, where there is a proxy, by its address. */
export class Suite {
  /**
   * `host` leads to the primary's port 6379, and `proxyHost` to a proxy's. `sentinels` are `host:port`.
   * `advised`: with the settings of docs/connecting.md.
   */
  constructor({
    host,
    proxyHost,
    sentinels = [],
    masterName,
    password,
    advised = false,
    libraries = Object.keys(APPLICATIONS),
    addresses = proxyHost ? [...ADDRESSES, 'proxy'] : ADDRESSES,
    ...place
  }) {
    const variables = {
      sentinel: { SENTINELS: sentinels.join(), MASTER_NAME: masterName },
      plain: { HOST: host },
      proxy: { HOST: proxyHost },
    };
    this.password = password;
    this.applications = libraries.flatMap((library) =>
      addresses.map(
        (address) =>
          new Application(library, address, {
            ...place,
            env: { ...variables[address], PASSWORD: password, ADVISED: advised ? '1' : undefined },
          }),
      ),
    );
  }

  /** Waits until all of them work and no job is waiting, and counts from then on. */
  async begin() {
    this.#hold(false);
    const stuck = await this.#awaitProgress(START_MS);
    if (stuck.length > 0) throw new Error(`These do not work: ${stuck.map(({ name }) => name).join(', ')}.`);
    await this.#drain();
    this.#hold(false);
    for (const application of this.applications) application.beginCount();
  }

  /** `pace` is one of pace.ts. */
  setPace(pace) {
    for (const application of this.applications) application.pace = pace;
  }

  /** Lets the chosen workers finish their jobs, and gives them no more until `resume`. */
  async rest(isChosen = ({ fragile }) => fragile) {
    const chosen = this.applications.filter(isChosen);
    for (const application of chosen) application.held = true;
    await waitFor('the workers to be idle', () => chosen.every(({ isIdle }) => isIdle));
  }

  resume() {
    for (const application of this.applications) if (application.held) application.forgetStalls();
    this.#hold(false);
  }

  /**
   * Waits for the applications to work again, and gives what each has seen since `begin`, by name. One that is stuck
   * is restarted first, so that the jobs that were only waiting for it do not count as lost. The `excused`
   * libraries are stopped, and left out.
   */
  async end(primary, excused = []) {
    for (const application of this.applications) if (excused.includes(application.library)) application.stop();
    this.applications = this.applications.filter(({ library }) => !excused.includes(library));
    this.#hold(false);
    const stuck = await this.#awaitProgress(PATIENCE_MS);
    const stalls = this.applications.map(({ longestStallMs }) => longestStallMs);
    for (const application of stuck) application.restart();
    await this.#drain();
    const redis = await connectTo({ ...primary, password: this.password });
    const results = {};
    for (const [at, application] of this.applications.entries()) {
      const counts = await application.count(redis);
      results[application.name] = { ...counts, stallMs: stalls[at], stuck: stuck.includes(application) };
    }
    redis.disconnect();
    return results;
  }

  stop() {
    for (const application of this.applications) application.stop();
  }

  #hold(held) {
    for (const application of this.applications) application.held = held;
  }

  /** Gives those that made none in that time. */
  async #awaitProgress(timeoutMs) {
    const watches = this.applications.map((application) => application.watchProgress());
    await waitFor('progress', () => watches.every((hasMoved) => hasMoved()), { timeoutMs }).catch(() => {});
    return this.applications.filter((_, at) => !watches[at]());
  }

  /** A job that has not run by the end of this is lost. */
  async #drain() {
    this.#hold(true);
    const drain = (application) => {
      const timeoutMs = Math.max(PATIENCE_MS / 2, application.redeliveryMs);
      return waitFor('the jobs', () => application.isIdle, { timeoutMs }).catch(() => {});
    };
    await Promise.all(this.applications.map(drain));
  }
}

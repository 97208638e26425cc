import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Child } from '../../src/tools/lab/child.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { findRuntimes } from './runtimes.ts';
import { Suite } from './suite.ts';

/** About what kube-proxy takes at its worst: it changes its rules once a second at most. */
export const ADDRESS_LAG_MS = 1000;

/**
 * A host for applications in a lab's network. Its plain address works as a Kubernetes Service does: new connections
 * go to whichever member was the primary a moment ago, and old ones stay where they are.
 */
export class ClientHost {
  #closed = false;
  #following;

  /** `findPrimary` gives the member that the group has published as its primary, or nothing. */
  static async create(network, findPrimary, lagMs = ADDRESS_LAG_MS) {
    const host = new this();
    Object.assign(host, await network.addHost(), { findPrimary, lagMs });
    host.plainAddress = host.address.replace(/\d+$/, '250');
    await host.leadTo(await waitFor('a primary to lead to', findPrimary));
    if (lagMs < Infinity) host.#following = host.#follow();
    return host;
  }

  async startSuite(root, options) {
    const runtimes = { ...(await findRuntimes()), node: process.execPath };
    const folder = join(root, 'test/applications/programs');
    this.suite = new Suite({ runtimes, folder, launcher: this.launcher, host: this.plainAddress, ...options });
    await this.suite.begin();
    return this.suite;
  }

  async leadTo(member) {
    const rules = `
      flush ruleset
      table ip service {
        chain output {
          type nat hook output priority -100
          ip daddr ${this.plainAddress} tcp dport 6379 dnat to ${member.host}:${member.redisPort}
        }
      }`;
    await this.nft(rules);
    this.target = member;
  }

  async nft(script) {
    const { code, stdout, stderr } = await Child.run([...this.launcher, await findProgram('nft'), script], process.env);
    if (code !== 0) throw new Error(stderr);
    return stdout;
  }

  async close() {
    this.#closed = true;
    this.suite?.stop();
    await this.#following;
  }

  async #follow() {
    while (!this.#closed) {
      const primary = await this.findPrimary();
      const hasMoved = primary && primary !== this.target;
      await sleep(hasMoved ? this.lagMs : 100);
      if (hasMoved) await this.leadTo(primary);
    }
  }
}

/** The member of a lab's group that takes writes. One that does not answer holds nothing up. */
export function writableMember(group) {
  const ifWritable = async (host) => ((await host.status())?.writable ? host : Promise.reject(new Error('no')));
  return Promise.race([Promise.any(group.hosts.map(ifWritable)).catch(() => null), sleep(250, null)]);
}

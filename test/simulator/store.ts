import type { Observation } from '../../src/core/io.ts';
import type { GroupRecord, StoredRecord } from '../../src/core/model/record.ts';
import type { Agent } from './agent.ts';
import type { World } from './world.ts';

const TIMEOUT_MS = 2000;
const MISSING: StoredRecord = { record: null, version: null };

/** A linearizable compare-and-set store, behind a network that loses and delays requests, replies and events. */
export class ModelStore {
  snapshot: StoredRecord = MISSING;
  readonly past: StoredRecord[] = [];
  down = false;
  /** The chance that a message is lost or very late. */
  flakiness = 0;
  /** Called as a write lands, before its reply is sent. */
  onWrite: ((writer: Agent) => void) | null = null;
  /** When the last call that is bound to fail does. */
  failsUntilMs = 0;
  private versions = 0;

  constructor(private readonly world: World) {}

  /** It has lost or rolled back its last write, and nobody has written since. */
  get hasForgotten(): boolean {
    return this.past.length > 0 && this.snapshot !== this.past.at(-1);
  }

  read(agent: Agent): void {
    this.call(agent, { kind: 'readFailed', reason: 'timeout' }, () => ({ kind: 'read', stored: this.snapshot }));
  }

  write(agent: Agent, record: GroupRecord, version: string | null): void {
    this.call(agent, { kind: 'writeInDoubt', reason: 'timeout' }, () => {
      if (version !== this.snapshot.version) return { kind: 'writeRejected' };
      this.onWrite?.(agent);
      if (this === this.world.store) this.world.checkers.onWrite(agent.host, record);
      return { kind: 'written', version: this.put(record) };
    });
  }

  put(record: GroupRecord): string {
    const version = String(++this.versions);
    this.become({ record, version });
    this.past.push(this.snapshot);
    if (this === this.world.store) this.world.checkers.onRecord(record);
    return version;
  }

  /** As a deletion does, or a restore of the store from its backup. */
  forget(to: StoredRecord = MISSING): void {
    this.become(to);
  }

  /** What a watch does on each change and on each reconnect. */
  notify(agent: Agent): void {
    const { snapshot } = this;
    if (!this.reaches(agent) || this.world.random.chance(this.flakiness)) return;
    agent.watch.send(this.latencyMs(), () => agent.observe({ kind: 'watched', stored: snapshot }));
  }

  private become(snapshot: StoredRecord): void {
    this.snapshot = snapshot;
    for (const { agent, store } of this.world.everyHost) if (agent && store === this) this.notify(agent);
  }

  private reaches(agent: Agent): boolean {
    return !this.down && !agent.host.cutFromStore;
  }

  private latencyMs(): number {
    const { random } = this.world;
    return random.chance(this.flakiness) ? random.span(10, 3 * TIMEOUT_MS) : random.between(0.5, 3);
  }

  private call(agent: Agent, failure: Observation, serve: () => Observation): void {
    const { clock, random } = this.world;
    const [outMs, backMs] = [this.latencyMs(), this.latencyMs()];
    const fail = (afterMs: number) => {
      this.failsUntilMs = Math.max(this.failsUntilMs, clock.nowMs + afterMs);
      clock.after(afterMs, () => agent.observe(failure));
    };
    if (!this.reaches(agent) || random.chance(this.flakiness)) return fail(random.span(1, TIMEOUT_MS));
    const late = outMs + backMs > TIMEOUT_MS;
    if (late) fail(TIMEOUT_MS);
    clock.after(outMs, () => {
      const reply = this.down ? null : serve();
      if (late) return;
      if (!reply || !this.reaches(agent) || random.chance(this.flakiness)) fail(random.span(1, TIMEOUT_MS));
      else clock.after(backMs, () => agent.observe(reply));
    });
  }
}

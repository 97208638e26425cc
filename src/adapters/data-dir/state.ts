import { readFileSync } from 'node:fs';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Reconciler } from '../../base/reconciler.ts';
import type { SavedState } from '../../core/model/saved-state.ts';
import { parseState, serializeState } from '../formats/state-file.ts';
import { writeAtomically } from './atomic.ts';
import { agentPath } from './paths.ts';

const RETRY_MS = 5000;

/** Reads the state file. Null if no member has run in this data directory. */
export function readState(dataDir: string): SavedState | null {
  const file = agentPath(dataDir, 'state');
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return null;
    throw new UserError(`Cannot read the state file ${file}: ${describeError(error)}.`, 'Check its permissions.');
  }
  return parseState(text, file);
}

/** Writes the state file in the background, one write at a time. Of the states that queue up, only the last is kept. */
export class StateWriter {
  private pending: { state: SavedState; durable: boolean } | null = null;
  private writing: Promise<void> | null = null;
  private failing = false;
  private readonly file: string;
  /** Repeats a failed write even if no new state comes. */
  private readonly retry = new Reconciler({
    pass: async () => {
      await this.flush();
      if (this.failing) throw new Error('The state file still cannot be written.');
      return null;
    },
    backoff: { firstMs: RETRY_MS, longestMs: RETRY_MS },
    // `attempt` has logged the first failure.
    onError: () => {},
  });

  constructor(
    dataDir: string,
    private readonly log: Logger,
  ) {
    this.file = agentPath(dataDir, 'state');
  }

  write(state: SavedState, durable: boolean): void {
    this.pending = { state, durable: durable || (this.pending?.durable ?? false) };
    void this.flush();
  }

  /** Resolves when the last state is on disk, or its failure has been logged. It never rejects. */
  flush(): Promise<void> {
    if (this.pending) this.writing ??= this.drain();
    return this.writing ?? Promise.resolve();
  }

  private async drain(): Promise<void> {
    while (this.pending) {
      const next = this.pending;
      this.pending = null;
      await this.attempt(next.state, next.durable);
      if (!this.failing || this.pending) continue;
      this.pending = next;
      break;
    }
    this.writing = null;
  }

  private async attempt(state: SavedState, durable: boolean): Promise<void> {
    try {
      await writeAtomically(this.file, serializeState(state), { mode: 0o640, durable: durable || this.failing });
      if (this.failing) this.log.info(`The state file ${this.file} can be written again.`);
      this.failing = false;
    } catch (error) {
      if (!this.failing) {
        this.log.error(
          `Cannot write the state file ${this.file}: ${describeError(error)}. ` +
            'The member carries on and keeps trying. Free some space, or mend the disk.',
        );
        this.retry.wake(RETRY_MS);
      }
      this.failing = true;
    }
  }
}

/** Redis's output, on its way to the agent's. */
import { execFile } from 'node:child_process';
import { constants, openSync, statSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { agentPath } from '../data-dir/paths.ts';
import { readLines } from '../../base/child-process.ts';

const KEPT_LINES = 60;
const MOST_UNSENT_BYTES = 1024 * 1024;

const DIAL = /(?:onnecting to|Reconnecting to) (?:MASTER|PRIMARY) (\S+)/;
const DIAL_PROGRESS =
  /<-> REPLICA sync started|Error condition on socket for SYNC|Unable to connect to (MASTER|PRIMARY)/;

/** Tells the lines of a parked Redis failing to dial nowhere from those about a real primary. */
export function parkingNoiseFilter(): (line: string) => boolean {
  let isParked = true;
  return (line) => {
    const target = DIAL.exec(line)?.[1];
    if (target !== undefined) isParked = target === '127.0.0.1:0';
    return isParked && (target !== undefined || DIAL_PROGRESS.test(line));
  };
}

export function writeToStdout(line: string): void {
  const { stdout } = process;
  // Lines are dropped, not hoarded, while nobody reads.
  if (stdout.writableLength >= MOST_UNSENT_BYTES) return;
  // Those that came together leave in one write.
  if (!stdout.writableCorked) {
    stdout.cork();
    process.nextTick(() => stdout.uncork());
  }
  stdout.write(`${line}\n`);
}

/**
 * Redis writes to a named pipe, so that the agent that adopts it gets its output too. While no agent reads,
 * its writes fail, which Redis ignores. Where no named pipe can be made, an ordinary one serves.
 */
export class RedisOutput {
  /** The latest lines since `beginRun`. */
  readonly recent: string[] = [];
  private readonly fifo: string;
  private reader: Socket | null = null;
  private isNoise = parkingNoiseFilter();

  constructor(
    dataDir: string,
    private readonly onLine: (line: string) => void,
  ) {
    this.fifo = agentPath(dataDir, 'redisOutput');
  }

  async open(): Promise<void> {
    try {
      const isThere = statSync(this.fifo, { throwIfNoEntry: false })?.isFIFO();
      if (!isThere) await promisify(execFile)('mkfifo', ['-m', '600', this.fifo], { timeout: 5000 });
      // Opened for writing too, so that it does not end when one Redis does.
      const fd = openSync(this.fifo, constants.O_RDWR | constants.O_NONBLOCK);
      this.reader = new Socket({ fd, readable: true, writable: false });
      this.follow(this.reader);
    } catch {
      this.reader = null;
    }
  }

  /** What to give Redis as its output: a descriptor, which the caller closes, or 'pipe'. */
  beginRun(): number | 'pipe' {
    this.recent.length = 0;
    this.isNoise = parkingNoiseFilter();
    try {
      return this.reader ? openSync(this.fifo, constants.O_WRONLY | constants.O_NONBLOCK) : 'pipe';
    } catch {
      return 'pipe';
    }
  }

  follow(stream: Readable): void {
    readLines(stream, (raw) => {
      if (this.isNoise(raw)) return;
      // Redis quotes a line of its configuration that it does not accept, and that may hold a password.
      const line = raw.replace(/(>>> '[^\s']+)\s.*/, "$1 ...'");
      if (this.recent.push(line) > KEPT_LINES) this.recent.shift();
      this.onLine(line);
    });
  }

  close(): void {
    this.reader?.destroy();
    this.reader = null;
  }
}

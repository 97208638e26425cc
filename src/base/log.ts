import { pino, type Logger } from 'pino';

export type { Logger };

export interface LogOptions {
  readonly level: string;
  /** `auto` is text on a terminal and JSON elsewhere. */
  readonly format: 'auto' | 'json' | 'text';
}

/** How much output is buffered while the log's reader stalls. Further lines are dropped and counted. */
const MAX_BACKLOG_BYTES = 1024 * 1024;
const FLUSH_TIMEOUT_MS = 1000;
const COLOURS: Record<string, number> = { debug: 90, warn: 33, error: 31, fatal: 31 };

/** Logs to standard output, which Node writes without blocking when it is a pipe. */
export function createLogger(options: LogOptions, output: NodeJS.WriteStream = process.stdout): Logger {
  const asText = options.format === 'text' || (options.format === 'auto' && output.isTTY);
  const coloured = output.isTTY && !process.env.NO_COLOR;
  let dropped = 0;

  // Write errors are ignored: a member must not stop because the log's reader has closed the pipe.
  output.on('error', () => {});
  output.on('drain', () => {
    const count = dropped;
    dropped = 0;
    if (count > 0) log.warn(`Dropped ${count} log lines, because nothing was reading them.`);
  });

  const log: Logger = pino(
    {
      level: options.level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    {
      write(line) {
        if (output.writableLength > MAX_BACKLOG_BYTES) dropped++;
        else output.write(asText ? toText(line, coloured) : line);
      },
    },
  );
  return log;
}

/** Waits until the buffered log lines have been written, for FLUSH_TIMEOUT_MS at most. */
export function flushLog(output: NodeJS.WriteStream = process.stdout): Promise<void> {
  return new Promise((resolve) => {
    setTimeout(resolve, FLUSH_TIMEOUT_MS).unref();
    output.write('', () => resolve());
  });
}

function toText(line: string, coloured: boolean): string {
  const { time, level, msg, ...fields } = JSON.parse(line) as { time: string; level: string; msg?: string };
  const paint = (colour: number | undefined, text: string): string =>
    coloured && colour && text ? `\x1b[${colour}m${text}\x1b[0m` : text;
  const details = Object.entries(fields)
    .map(([key, value]) => ` ${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join('');
  const label = paint(COLOURS[level], level.toUpperCase().padEnd(5));
  return `${paint(90, time.slice(11, 23))} ${label} ${msg ?? ''}${paint(90, details)}\n`;
}

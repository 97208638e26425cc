const INTERVAL_MS = 2000;

/** Writes one line to the agent's log or, in a command, to standard error. */
export type LogLine = (line: string) => void;

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB`;
}

/** Gives a function that counts bytes, and logs the total at most every 2 s. Work that ends sooner logs nothing. */
export function progressCounter(logInfo: LogLine, what: string, totalBytes?: number): (bytes: number) => void {
  let doneBytes = 0;
  let loggedAtMs = performance.now();
  return (bytes) => {
    doneBytes += bytes;
    if (performance.now() - loggedAtMs < INTERVAL_MS) return;
    loggedAtMs = performance.now();
    logInfo(`${what}: ${formatBytes(doneBytes)}${totalBytes ? ` of ${formatBytes(totalBytes)}` : ''}.`);
  };
}

export async function* counted(chunks: AsyncIterable<Buffer>, count: (bytes: number) => void): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    count(chunk.length);
    yield chunk;
  }
}

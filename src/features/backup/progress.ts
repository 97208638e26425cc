const INTERVAL_MS = 2000;

/** Takes one line about work that is under way. */
export type Tell = (line: string) => void;

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${'KMGT'[power - 1]}iB`;
}

/** Gives a function that counts bytes, and tells of them once the work has taken a while. */
export function counter(tell: Tell, what: string, totalBytes?: number): (bytes: number) => void {
  let doneBytes = 0;
  let toldAtMs = performance.now();
  return (bytes) => {
    doneBytes += bytes;
    if (performance.now() - toldAtMs < INTERVAL_MS) return;
    toldAtMs = performance.now();
    tell(`${what}: ${formatBytes(doneBytes)}${totalBytes ? ` of ${formatBytes(totalBytes)}` : ''}.`);
  };
}

export async function* counted(chunks: AsyncIterable<Buffer>, count: (bytes: number) => void): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    count(chunk.length);
    yield chunk;
  }
}

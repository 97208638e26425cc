import Table from 'cli-table3';

const BORDERS = ['top', 'top-mid', 'top-left', 'top-right', 'bottom', 'bottom-mid', 'bottom-left', 'bottom-right'];
const RULES = ['left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'];
const chars = { ...Object.fromEntries([...BORDERS, ...RULES].map((name) => [name, ''])), middle: '  ' };

/** Aligned columns with no borders, so that `grep` and `awk` work on them. */
export function table(head: string[], rows: readonly string[][]): string {
  const grid = new Table({ head, chars, style: { head: [], border: [], 'padding-left': 0, 'padding-right': 0 } });
  grid.push(...rows.map((row) => row.map(printable)));
  return grid.toString().replace(/ +$/gm, '');
}

/** Replaces control characters, so that text from a hook or the store cannot send escape sequences to the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ');
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

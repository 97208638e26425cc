import { stat } from 'node:fs/promises';
import { readDeclaration, type Declaration } from '../../config/credentials/declared-users.ts';
import type { Settings } from '../../config/schema.ts';

/** `stat` follows links, so the stamp also changes when Kubernetes swaps the link to a file's folder. */
async function stampOf(files: readonly string[]): Promise<string> {
  const stats = await Promise.all(files.map((file) => stat(file).catch(() => null)));
  return JSON.stringify(stats.map((each, at) => [files[at], each?.ino, each?.size, each?.ctimeMs]));
}

/** Holds the declaration as its files and the settings change. */
export class DeclarationWatch {
  current: Declaration;
  private stampAtLastPoll = '';
  /** Empty while files may have changed since they were read. */
  private stampAtRead = '';

  constructor(private settings: Settings) {
    this.current = readDeclaration(settings);
  }

  reread(settings = this.settings): void {
    this.settings = settings;
    this.current = readDeclaration(settings);
    this.stampAtRead = '';
  }

  /**
   * Reads changed files once they have stood still from one poll to the next. A file that is being written may be empty
   * or cut short, which would delete users and close their connections.
   */
  async poll(): Promise<void> {
    const stamp = await stampOf(this.current.files);
    const isStill = stamp === this.stampAtLastPoll;
    this.stampAtLastPoll = stamp;
    if (!isStill || stamp === this.stampAtRead) return;
    this.reread();
    this.stampAtRead = stamp;
  }
}

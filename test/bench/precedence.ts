import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';

const NICENESS = -15;

/**
 * Lets a process run ahead of the others, and gives a function that ends that. Linux shares a processor out between
 * sessions where it has autogroups, and otherwise between threads.
 */
export function favour(pid) {
  if (process.getuid() !== 0) throw new Error('Only root can give a process precedence.');
  const file = `/proc/${pid}/autogroup`;
  const ofSession = existsSync(file) ? /nice (-?\d+)/.exec(readFileSync(file, 'utf8'))?.[1] : undefined;
  const ofThreads = getPriority(pid);
  const set = (session, threads) => {
    if (ofSession !== undefined) writeFileSync(file, String(session));
    for (const thread of readdirSync(`/proc/${pid}/task`)) setPriority(Number(thread), threads);
  };
  set(NICENESS, NICENESS);
  return () => set(ofSession, ofThreads);
}

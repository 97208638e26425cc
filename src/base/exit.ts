import { describeError, UserError } from './errors.ts';
import { flushLog } from './log.ts';

/** Runs a server to its end, and exits once the log is written. A failure is printed with its remedy. */
export async function exitAfter(serve: () => Promise<void>): Promise<never> {
  try {
    await serve();
  } catch (error) {
    await flushLog();
    console.error(error instanceof UserError ? `${error.message}\n${error.remedy}` : describeError(error));
    process.exit(1);
  }
  await flushLog();
  process.exit(0);
}

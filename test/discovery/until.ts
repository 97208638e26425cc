import { isDeepStrictEqual } from 'node:util';
import { waitFor } from '../../src/tools/lab/wait.ts';

/** Waits until `read` gives `wanted`. Unlike `expect.poll`, it needs no context in a concurrent test. */
export function until(read, wanted) {
  return waitFor(JSON.stringify(wanted), async () => {
    const found = await read();
    if (isDeepStrictEqual(found, wanted)) return true;
    throw new Error(`Found ${JSON.stringify(found)}.`);
  });
}

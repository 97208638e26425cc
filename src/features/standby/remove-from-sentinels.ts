import { describeError } from '../../base/errors.ts';
import { KILL_CLIENTS } from './remote-server.ts';
import type { SourceConnector } from './source.ts';

/**
 * Has the source's Sentinels forget it, and disconnects their clients. A client keeps asking the Sentinel that last
 * answered it, and would otherwise be sent back to the fenced source.
 */
export async function removeFromSentinels(source: SourceConnector, print: (line: string) => void): Promise<void> {
  const { url } = source;
  if (url.kind !== 'sentinel') return;
  await Promise.all(
    url.sentinels.map(async (endpoint) => {
      const sentinel = source.sentinel(endpoint);
      try {
        await sentinel.ask(['SENTINEL', 'REMOVE', url.masterName]);
        await sentinel.ask(...KILL_CLIENTS);
      } catch (error) {
        print(`A Sentinel may still send clients to the source (${describeError(error)}).`);
      } finally {
        sentinel.close();
      }
    }),
  );
}

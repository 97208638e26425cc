import { Watch } from '@kubernetes/client-node';
import { ApiCallError } from '../../adapters/kubernetes/client-node/object-client.ts';
import type { ApiServerConfig } from '../../adapters/kubernetes/client-node/config.ts';
import { withDeadline } from '../../base/deadline.ts';
import { CALL_TIMEOUT_MS } from './api.ts';

/** How long the server is asked to hold a watch. One that outlasts this by a call's timeout has lost its connection. */
const WATCH_SECONDS = 60;

/** The status with which the server says that a watch cannot go on from its version, so that a list must come first. */
export const GONE = 410;

/**
 * A watch for one of the library's informers. By itself, an informer waits for ever on a dead connection, and starts
 * the next watch with no pause even after an error event. With this one, `informer.start()` lasts for exactly one
 * watch and rejects if that fails, so the caller decides when the next begins.
 */
export class BoundedWatch extends Watch {
  constructor(
    config: ApiServerConfig,
    private readonly onStart: () => void,
  ) {
    // The library's watch cannot be aborted before the reply's headers have come, so they have a timeout of their own.
    super(config.withRequestOptions({ timeout: CALL_TIMEOUT_MS }));
  }

  override async watch(...[path, query, onEvent]: Parameters<Watch['watch']>): Promise<AbortController> {
    this.onStart();
    const boundedQuery = { ...query, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
    const ended = new AbortController();
    const untilEnd = (): Promise<void> =>
      new Promise((resolve, reject) => {
        const onLine = (type: string, object: { code: number; message: string }): void => {
          if (type === 'ERROR') reject(new ApiCallError(object.message, object.code));
          else if (!ended.signal.aborted) onEvent(type, object);
        };
        super
          .watch(path, boundedQuery, onLine, (error) => (error ? reject(error) : resolve()))
          .then((request) => {
            if (ended.signal.aborted) request.abort();
            else ended.signal.addEventListener('abort', () => request.abort());
          }, reject);
      });
    try {
      await withDeadline(WATCH_SECONDS * 1000 + CALL_TIMEOUT_MS, untilEnd);
      return ended;
    } catch (error) {
      // This event makes the informer list again. The server may come back from a backup, with older versions.
      onEvent('ERROR', { code: GONE });
      throw error;
    } finally {
      ended.abort();
    }
  }
}

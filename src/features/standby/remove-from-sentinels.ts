import { describeError } from '../../base/errors.ts';
import { KILL_CLIENTS, type RemoteServer } from './remote-server.ts';
import type { SourceConnector } from './source.ts';

/**
 * Has the source's Sentinels forget it, and disconnects their clients. A client keeps asking the Sentinel that last
 * answered it, and would otherwise be sent back to the fenced source.
 */
export async function removeFromSentinels(source: SourceConnector, print: (line: string) => void): Promise<void> {
  const { url } = source;
  if (url.kind !== 'sentinel') return;
  const warn = (error: unknown): void =>
    print(`A Sentinel may still send clients to the source (${describeError(error)}).`);

  // One address, such as a Service's, may stand for several Sentinels, and several for one. So they are told apart by id.
  const byId = new Map<string, RemoteServer>();
  const named = url.sentinels.map((endpoint) => source.sentinel(endpoint));
  const addWithOthers = async (sentinel: RemoteServer): Promise<void> => {
    const [id, others] = await sentinel.send(['SENTINEL', 'MYID'], ['SENTINEL', 'SENTINELS', url.masterName]);
    // A Sentinel before 6.2 does not tell its id.
    byId.set(typeof id === 'string' ? id : sentinel.address, sentinel);
    for (const fields of Array.isArray(others) ? others.filter(Array.isArray) : []) {
      const field = (key: string): string => String(fields[fields.lastIndexOf(key) + 1]);
      if (byId.has(field('runid')) || field('flags').includes('s_down')) continue;
      byId.set(field('runid'), source.sentinel({ host: field('ip'), port: Number(field('port')) }));
    }
  };
  const remove = async (sentinel: RemoteServer): Promise<void> => {
    await sentinel.ask(['SENTINEL', 'REMOVE', url.masterName]);
    await sentinel.ask(...KILL_CLIENTS);
  };

  await Promise.all(named.map((sentinel) => addWithOthers(sentinel).catch(warn)));
  await Promise.all([...byId.values()].map((sentinel) => remove(sentinel).catch(warn)));
  for (const sentinel of [...named, ...byId.values()]) sentinel.close();
}

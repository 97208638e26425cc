import * as z from 'zod';
import { formatAddress } from '../../base/address.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { recordSchema } from '../formats/record.ts';
import { PeerError } from './channel.ts';
import { dial } from './handshake.ts';
import type { PeerContext } from './context.ts';

const MAX_ADDRESSES = 64;
const answerSchema = z.object({ record: recordSchema.nullable() });

/**
 * Asks the agents at these addresses for their records. It takes at most T to resolve the names, and T for the answers.
 */
export async function survey(seeds: readonly Endpoint[], context: PeerContext): Promise<GroupRecord[]> {
  const found = await Promise.all(
    seeds.map(async ({ host, port }) => {
      const addresses = await context.resolver.resolveAfresh(host, context.timeoutMs());
      return addresses.map((address) => ({ host: address, port }));
    }),
  );
  const endpoints = found.flat().slice(0, MAX_ADDRESSES);
  const records = await Promise.all(endpoints.map((endpoint) => askForRecord(endpoint, context)));
  return records.filter((record) => record !== null);
}

async function askForRecord(endpoint: Endpoint, context: PeerContext): Promise<GroupRecord | null> {
  const { self } = context;
  try {
    const { channel, peer } = await dial(endpoint, self, null, AbortSignal.timeout(context.timeoutMs()));
    const answer = answerSchema.safeParse(await channel.receive());
    channel.close();
    if (!answer.success) throw new PeerError('its record is damaged or of a newer format');
    return peer.incarnation === self.incarnation ? null : answer.data.record;
  } catch (error) {
    const address = formatAddress(endpoint.host, endpoint.port);
    if (error instanceof PeerError) context.warn(`Cannot ask ${address} for its record: ${error.message}.`);
    return null;
  }
}

import * as z from 'zod';
import { errorCode } from '../../base/errors.ts';
import type { Presence, SecretAnswer } from '../../core/io.ts';
import type { MemberEntry } from '../../core/model/record.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { get } from '../http/get.ts';
import { PeerError } from './channel.ts';
import { dial } from './handshake.ts';
import type { PeerContext } from './context.ts';

export interface Inquiry {
  readonly member: MemberEntry;
  readonly groupId: string;
  readonly timeoutMs: number;
}

const statusSchema = z.object({
  name: z.string(),
  incarnation: z.string().optional(),
  record: z.object({ groupId: z.string() }),
  primary: z.object({ name: z.string() }).nullable(),
  members: z.array(z.object({ name: z.string(), reachable: z.boolean(), stopping: z.boolean() })),
});

/**
 * Finds out whether a listed member's agent is running. It asks for `/status`, which needs no secret, so that even an
 * agent with the wrong password learns that its name is taken.
 */
export async function inquire({ member, groupId, timeoutMs }: Inquiry, context: PeerContext): Promise<Presence> {
  const { self, resolver } = context;
  const [host] = await resolver.resolveAfresh(member.host, timeoutMs);
  if (host === undefined) return { kind: 'silent' };
  const endpoint = { host, port: member.httpPort };
  let status: z.infer<typeof statusSchema> | undefined;
  try {
    status = statusSchema.safeParse(JSON.parse((await get(endpoint, '/status', timeoutMs)).body)).data;
  } catch (error) {
    return { kind: error instanceof SyntaxError || errorCode(error) === 'ECONNREFUSED' ? 'absent' : 'silent' };
  }
  if (status?.name !== member.name || status.record.groupId !== groupId || status.incarnation === self.incarnation) {
    return { kind: 'absent' };
  }
  return {
    kind: 'member',
    secret: member.name === self.name ? 'unknown' : await trySecret(endpoint, context, timeoutMs),
    hears: status.members.filter(({ reachable, stopping }) => reachable && !stopping).map(({ name }) => name),
    primary: status.primary?.name ?? null,
  };
}

async function trySecret(endpoint: Endpoint, { self, warn }: PeerContext, timeoutMs: number): Promise<SecretAnswer> {
  try {
    (await dial(endpoint, self, null, AbortSignal.timeout(timeoutMs))).channel.close();
    return 'accepted';
  } catch (error) {
    if (!(error instanceof PeerError)) return 'unknown';
    warn(`Cannot link to the member at ${endpoint.host}: ${error.message}.`);
    return 'refused';
  }
}

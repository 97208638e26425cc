import * as z from 'zod';
import { errorCode } from '../common/errors.ts';
import type { Presence } from '../core/io.ts';
import type { MemberEntry } from '../core/record.ts';
import type { Endpoint } from '../core/redis.ts';
import { get } from '../http/get.ts';
import { PeerError } from './channel.ts';
import { dial } from './handshake.ts';
import type { PeerContext } from './peer.ts';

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

/** Asks for `/status`, which needs no secret: an agent with another password must learn that its name is taken too. */
export async function inquire({ member, groupId, timeoutMs }: Inquiry, context: PeerContext): Promise<Presence> {
  const { self, resolver } = context;
  const deadline = AbortSignal.timeout(timeoutMs);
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
    refusesSecret: member.name !== self.name && (await refusesSecret(endpoint, context, deadline)),
    hears: status.members.filter(({ reachable, stopping }) => reachable && !stopping).map(({ name }) => name),
    primary: status.primary?.name ?? null,
  };
}

async function refusesSecret(endpoint: Endpoint, { self, warn }: PeerContext, deadline: AbortSignal): Promise<boolean> {
  try {
    (await dial(endpoint, self, null, deadline)).channel.close();
    return false;
  } catch (error) {
    if (error instanceof PeerError) warn(`Cannot link to the member at ${endpoint.host}: ${error.message}.`);
    return error instanceof PeerError;
  }
}

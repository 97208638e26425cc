/** Which server reads whose data. A server is written like "Redis 8.8.0" or "Valkey 9.1.0". */

interface Release {
  readonly isValkey: boolean;
  /** 7.2 is 7002. Formats do not change with a patch. */
  readonly line: number;
}

/** Valkey began as Redis 7.2, and wrote that format until 9. */
const LAST_SHARED_REDIS = 7002;
const FIRST_OWN_VALKEY = 9000;

function releaseOf(server: string): Release {
  const [, major, minor] = /(\d+)\.(\d+)/.exec(server) ?? [];
  return { isValkey: server.startsWith('Valkey'), line: Number(major) * 1000 + Number(minor) };
}

/** From the output of `redis-server --version`. Valkey 7.2 calls itself just "Server". */
export function serverIn(output: string): string | undefined {
  const [, name, version] = /^(Redis server|Valkey server|Server) v=(\d+\.\d+\.\d+)/m.exec(output) ?? [];
  return version && `${name === 'Redis server' ? 'Redis' : 'Valkey'} ${version}`;
}

/** An earlier line is refused even with the same RDB format, as the AOF and the stream may hold commands that it lacks. */
export function canRead(reader: string, writer: string): boolean {
  if (reader === writer) return true;
  const [to, from] = [releaseOf(reader), releaseOf(writer)];
  if (to.isValkey === from.isValkey) return to.line >= from.line;
  return to.isValkey ? from.line <= LAST_SHARED_REDIS : from.line < FIRST_OWN_VALKEY && to.line >= LAST_SHARED_REDIS;
}

/** How many of `replicas` could not follow `primary`. An agent of an earlier release names no server. */
export function countTooOld(replicas: readonly (string | undefined)[], primary: string | undefined): number {
  return replicas.filter((replica) => replica && primary && !canRead(replica, primary)).length;
}

/** The one whose data is the hardest to read. Among equals, the last. */
export function newestOf(servers: readonly (string | undefined)[]): string | undefined {
  return servers.reduce((newest, each) => (each && (!newest || canRead(each, newest)) ? each : newest), undefined);
}

export interface MemberServer {
  readonly name: string;
  readonly server?: string | null | undefined;
}

/** Null if every member can read the data of every other. A member whose server is unknown does not count. */
export function describeMix(members: readonly MemberServer[]): { reason: string; remedy: string } | null {
  const servers = [...new Set(members.flatMap(({ server }) => server ?? []))].sort();
  if (servers.every((server) => countTooOld(servers, server) === 0)) return null;
  const namesOn = (server: string): string[] =>
    members.filter((each) => each.server === server).map(({ name }) => name);
  const list = servers.map((server) => `${server} on ${namesOn(server).join(', ')}`).join('; ');
  return {
    reason: `The members run different versions (${list}), and an older one cannot sync from a newer one.`,
    remedy: `Upgrade them all to ${newestOf(servers)} or later. In containers, name one exact image, since a tag such as redis:8 differs from node to node.`,
  };
}

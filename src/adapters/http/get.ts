import { request, type Agent } from 'node:http';
import { dnsCache } from '../../base/dns-cache.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { STATUS_FORMAT, type AgentStatus } from './routes.ts';

const MAX_BODY_BYTES = 4 * 1024 * 1024;
const STATUS_TIMEOUT_MS = 1500;

/** Sends a GET to an agent, on a new connection unless there is a pool. Rejects unless the whole answer is in time. */
export function get(
  agent: Endpoint,
  path: string,
  timeoutMs: number,
  pool?: Agent,
): Promise<{ status: number; body: string }> {
  return new Promise((resolve, reject) => {
    const signal = AbortSignal.timeout(timeoutMs);
    const fail = (error: Error): void => reject(signal.aborted ? new Error(`no answer in ${timeoutMs} ms`) : error);
    const { host, port } = agent;
    request({ host, port, path, agent: pool ?? false, lookup: dnsCache.socketLookup, signal }, (response) => {
      let body = '';
      response.setEncoding('utf8').on('error', fail);
      response.on('data', (chunk: string) => {
        body += chunk;
        if (body.length > MAX_BODY_BYTES) response.destroy(new Error('the answer is too long'));
      });
      response.on('end', () => resolve({ status: response.statusCode ?? 0, body }));
    })
      .on('error', fail)
      .end();
  });
}

/** Null unless an agent answers, in a format that this release knows. */
export async function getStatus(agent: Endpoint, pool?: Agent): Promise<AgentStatus | null> {
  try {
    const status = JSON.parse((await get(agent, '/status', STATUS_TIMEOUT_MS, pool)).body) as AgentStatus;
    return status.format === STATUS_FORMAT ? status : null;
  } catch {
    return null;
  }
}

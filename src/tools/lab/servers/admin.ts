import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

const TIMEOUT_MS = 10_000;

export interface AdminOptions {
  /** A string is sent as it is, anything else as JSON. */
  readonly body?: unknown;
  readonly contentType?: string;
  /** A status that is as good as success. */
  readonly allow?: number;
}

export type Admin = (method: string, path: string, options?: AdminOptions) => Promise<string>;

/** Calls a server's HTTP API with a token. It shares no code with the stores, which it is there to check. */
export function adminOf(origin: string, token: string, tls: https.RequestOptions = {}): Admin {
  return async (method, path, { body = '', contentType = 'application/json', allow } = {}) => {
    const headers = { ...(token && { authorization: `Bearer ${token}` }), 'content-type': contentType };
    const options = { agent: false, ...tls, method, headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (origin.startsWith('https:') ? https : http).request(origin + path, options, resolve);
      request.on('error', reject).end(typeof body === 'string' ? body : JSON.stringify(body));
    });
    const answer = await text(response);
    const status = response.statusCode ?? 0;
    if (status >= 300 && status !== allow) throw new Error(`${method} ${path} gave ${status}: ${answer.slice(0, 300)}`);
    return answer;
  };
}

import http from 'node:http';
import https from 'node:https';
import type { KubernetesAccess } from './access.ts';

interface Request {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  readonly userAgent: string;
  readonly payload: { readonly type: string; readonly text: string } | undefined;
}

/** Sends one request to the API server, with the credentials as they are now. A later error ends the response. */
export async function sendRequest(
  access: KubernetesAccess,
  { method, path, userAgent, payload }: Request,
  agent: http.Agent,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  const { url } = access;
  const credentials = await access.credentials();
  signal.throwIfAborted();
  const headers = {
    ...credentials.headers,
    accept: 'application/json',
    'user-agent': userAgent,
    // Node does not frame the body of a DELETE by itself.
    ...(payload && { 'content-type': payload.type, 'content-length': Buffer.byteLength(payload.text) }),
  };
  // A server's URL may have a path of its own, as behind Rancher.
  const target = url.origin + url.pathname.replace(/\/$/, '') + path;
  const options = { agent, ...credentials, method, headers, signal };
  return new Promise((resolve, reject) => {
    const request = (url.protocol === 'https:' ? https : http).request(target, options, resolve);
    request.on('error', reject).end(payload?.text);
  });
}

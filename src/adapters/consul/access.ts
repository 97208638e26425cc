import type { RequestOptions } from 'node:https';
import { UserError } from '../../base/errors.ts';
import { checkToken, readCredentialFile, readTokenFile, variable } from '../api-client/credential-files.ts';

const DEFAULT_PORT = '8500';

/** The address of Consul's HTTP API. `store` is `consul://host:port`, or a bare `consul` for CONSUL_HTTP_ADDR. */
export function consulUrl(store: string, env: NodeJS.ProcessEnv): URL {
  const given = store.replace(/^consul(:\/\/)?/i, '');
  const address = given || (variable(env, 'CONSUL_HTTP_ADDR') ?? '127.0.0.1');
  const [, scheme, host, port] = /^(?:(https?):\/\/)?([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?\/?$/i.exec(address) ?? [];
  const secure = scheme?.toLowerCase() === 'https' || flag(env, 'CONSUL_HTTP_SSL') === true;
  // As in Consul's own command line, a full URL without a port means port 80 or 443.
  const url = `${secure ? 'https' : 'http'}://${host}:${port ?? (scheme ? '' : DEFAULT_PORT)}`;
  if (host !== undefined && URL.canParse(url)) return new URL(url);
  // The address is not quoted, as someone may have put a token in it.
  throw new UserError(
    `${given ? 'The address of the Consul store' : 'CONSUL_HTTP_ADDR'} is not a host and a port.`,
    `Write it like ${given ? 'consul://' : ''}127.0.0.1:8500, with an IPv6 address in brackets. A token goes in CONSUL_HTTP_TOKEN.`,
  );
}

/** Reads the token and the TLS files. As in Consul's own command line, a token file outranks a token. */
export function consulCredentials(url: URL, env: NodeJS.ProcessEnv): { token?: string; tls: RequestOptions } {
  const tokenFile = variable(env, 'CONSUL_HTTP_TOKEN_FILE');
  const given = variable(env, 'CONSUL_HTTP_TOKEN');
  const token = tokenFile
    ? readTokenFile(tokenFile, 'CONSUL_HTTP_TOKEN_FILE')
    : given && checkToken(given, 'CONSUL_HTTP_TOKEN');
  return { token, tls: url.protocol === 'https:' ? tlsOptions(env) : {} };
}

function tlsOptions(env: NodeJS.ProcessEnv): RequestOptions {
  const [ca, cert, key] = ['CONSUL_CACERT', 'CONSUL_CLIENT_CERT', 'CONSUL_CLIENT_KEY'].map((name) => {
    const file = variable(env, name);
    return file && readCredentialFile(file, name);
  });
  if ((cert === undefined) !== (key === undefined)) {
    throw new UserError('Only one of CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY is set.', 'Set both or neither.');
  }
  const servername = variable(env, 'CONSUL_TLS_SERVER_NAME');
  return { ca, cert, key, servername, rejectUnauthorized: flag(env, 'CONSUL_HTTP_SSL_VERIFY') ?? true };
}

function flag(env: NodeJS.ProcessEnv, name: string): boolean | undefined {
  const value = variable(env, name);
  if (value === undefined) return undefined;
  if (/^(1|t|true)$/i.test(value)) return true;
  if (/^(0|f|false)$/i.test(value)) return false;
  throw new UserError(`${name} is ${JSON.stringify(value.slice(0, 40))}.`, 'Set it to true or false.');
}

/** `host:port`, with an IPv6 address in brackets. */
export function formatAddress(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Splits `host`, `host:port`, `[::1]:port` or a bare IPv6 address. */
export function parseAddress(text: string, defaultPort: number): { host: string; port: number } {
  const match = /^\[(.+)\](?::(\d+))?$/.exec(text) ?? /^([^:]+):(\d+)$/.exec(text);
  return { host: match?.[1] ?? text, port: match?.[2] ? Number(match[2]) : defaultPort };
}

/** The address at which a process on this host reaches a local server that listens on `bind`. */
export function localHost(bind: string | undefined): string {
  if (bind === '::') return '::1';
  return bind === undefined || bind === '0.0.0.0' ? '127.0.0.1' : bind;
}

/** A socket that listens on `::` shows an IPv4 client as `::ffff:` and its address. */
export function isLoopback(host: string): boolean {
  return /^(localhost|::1|(::ffff:)?127\.\d+\.\d+\.\d+)$/.test(host);
}

/** A URL has its IPv6 host in brackets, which a socket does not take. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

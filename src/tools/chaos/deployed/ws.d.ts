/** The package has no types of its own. These are of the little that is used. */
declare module 'ws' {
  import type { EventEmitter } from 'node:events';
  import type { RequestOptions } from 'node:https';

  export class WebSocket extends EventEmitter {
    constructor(url: string, protocol: string, options: RequestOptions & { handshakeTimeout: number });
    send(data: Buffer): void;
    terminate(): void;
  }
}

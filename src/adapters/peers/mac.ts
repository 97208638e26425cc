import { hash } from 'node:crypto';

const BLOCK_BYTES = 64;
export const MAC_BYTES = 32;

/**
 * HMAC-SHA256 (RFC 2104) under one key. `createHmac` sets up a stream and an OpenSSL context for each message, which
 * shows in the profile of an agent whose caches are cold.
 */
export class Mac {
  private readonly innerPad = Buffer.alloc(BLOCK_BYTES, 0x36);
  /** The outer pad, with room for the inner hash. */
  private readonly outer = Buffer.alloc(BLOCK_BYTES + MAC_BYTES, 0x5c);

  constructor(key: Buffer) {
    const block = key.length > BLOCK_BYTES ? hash('sha256', key, 'buffer') : key;
    block.forEach((byte, at) => {
      this.innerPad[at] = byte ^ 0x36;
      this.outer[at] = byte ^ 0x5c;
    });
  }

  of(prefix: string, body: Buffer): Buffer {
    const inner = Buffer.concat([this.innerPad, Buffer.from(prefix), body]);
    this.outer.write(hash('sha256', inner, 'binary'), BLOCK_BYTES, 'binary');
    return Buffer.from(hash('sha256', this.outer, 'binary'), 'binary');
  }
}

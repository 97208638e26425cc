/**
 * A frame is a 4-byte length, a body and an HMAC-SHA256 of the frame's number and its body. Each direction of each
 * connection has its own key, so a frame is not valid anywhere else. Its number keeps it from being replayed.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';

export const MAX_BODY_BYTES = 1024 * 1024;
/** The limit for a first frame, since its sender has not yet proved that it knows the secret. */
export const MAX_FIRST_BODY_BYTES = 4096;
const LENGTH_BYTES = 4;
const MAC_BYTES = 32;

function macOf(key: Buffer, number: number, body: Buffer): Buffer {
  return createHmac('sha256', key).update(`${number}:`).update(body).digest();
}

export class FrameWriter {
  private count = 0;

  constructor(private readonly key: Buffer) {}

  encode(text: string): Buffer {
    const body = Buffer.from(text);
    const length = Buffer.allocUnsafe(LENGTH_BYTES);
    length.writeUInt32BE(body.length);
    return Buffer.concat([length, body, macOf(this.key, this.count++, body)]);
  }
}

export class FrameReader {
  /** Which of the keys the sender uses. Its first frame settles that. */
  keyIndex = -1;
  private count = 0;
  private buffered: Buffer = Buffer.alloc(0);

  constructor(private readonly keys: readonly Buffer[]) {}

  push(chunk: Buffer): void {
    this.buffered = this.buffered.length === 0 ? chunk : Buffer.concat([this.buffered, chunk]);
  }

  /** The next body, or null until all of it has arrived. After an error the connection is of no more use. */
  next(): string | null {
    if (this.buffered.length < LENGTH_BYTES) return null;
    const length = this.buffered.readUInt32BE();
    const limit = this.count === 0 ? MAX_FIRST_BODY_BYTES : MAX_BODY_BYTES;
    if (length > limit) throw new Error(`it sent a frame of more than ${limit} bytes`);
    const end = LENGTH_BYTES + length;
    if (this.buffered.length < end + MAC_BYTES) return null;

    const body = this.buffered.subarray(LENGTH_BYTES, end);
    const sent = this.buffered.subarray(end, end + MAC_BYTES);
    const fits = (key: Buffer | undefined): boolean => !!key && timingSafeEqual(sent, macOf(key, this.count, body));
    if (this.count === 0) {
      this.keyIndex = this.keys.findIndex(fits);
      if (this.keyIndex < 0) throw new Error('it has another secret or belongs to another group');
    } else if (!fits(this.keys[this.keyIndex])) {
      throw new Error('it sent a frame that is forged, repeated or out of order');
    }
    this.count++;
    this.buffered = this.buffered.subarray(end + MAC_BYTES);
    return body.toString();
  }
}

// The wire is shared with agents of other releases, so it is held against Node's own HMAC.
import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FrameReader, FrameWriter } from '../../src/adapters/peers/frames.ts';

function frameOf(key, number, text) {
  const body = Buffer.from(text);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body, createHmac('sha256', key).update(`${number}:`).update(body).digest()]);
}

test('a frame is its length, its body and the HMAC-SHA256 of its number and body, under a key of any size', () => {
  const sizes = fc.oneof(fc.constantFrom(32, 63, 64, 65), fc.nat(200));
  const keys = sizes
    .chain((size) => fc.uint8Array({ minLength: size, maxLength: size }))
    .map((key) => Buffer.from(key));
  const texts = fc.array(fc.string({ unit: 'binary', maxLength: 300, size: 'max' }), { minLength: 1, maxLength: 12 });
  const holds = fc.property(keys, texts, (key, sent) => {
    const [writer, reader] = [new FrameWriter(key), new FrameReader([key])];
    sent.forEach((text, number) => {
      const frame = frameOf(key, number, text);
      expect(writer.encode(text).toString('hex')).toBe(frame.toString('hex'));
      reader.push(frame);
      expect(reader.next()).toBe(text);
    });
  });
  fc.assert(holds, { seed: 1 });
});

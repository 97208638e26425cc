import { expect, test } from 'vitest';
import { isInNoProxy } from '../../src/features/backup/bucket/no-proxy.ts';

test.each([
  ['amazonaws.com', 'bucket.s3.amazonaws.com', true],
  ['amazonaws.com', 'notamazonaws.com', false],
  ['localhost, .svc', 'minio.storage.svc', true],
  ['.Example.test', 'example.TEST', true],
  ['*.example.test', 's3.example.test', true],
  ['localhost,*', 's3.example.test', true],
  ['minio:9000', 'minio', true],
  ['minio:9001', 'minio', false],
  ['10.0.0.0/8', '10.96.0.7', true],
  ['10.0.0.0/8', '110.96.0.7', false],
  ['10.96.0.7:9000', '10.96.0.7', true],
  ['0.7', '10.96.0.7', false],
  ['::1', '[::1]', true],
  ['[::1]:9000', '[::1]', true],
  ['10.0.0.0/8,fd00::/8', '[fd12::7]', true],
  ['10.0.0.0/,10.0.0.0/33,10.0.0.0/x,::/0', '10.96.0.7', false],
  [',', 'minio', false],
])('NO_PROXY=%s, for port 9000 of %s: %s', (list, host, isCovered) => {
  expect(isInNoProxy(list, host, 9000)).toBe(isCovered);
});

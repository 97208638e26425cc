import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.ts';
import { parseSourceUrl } from '../../src/config/sections/standby.ts';
import { sourceOf } from '../../src/features/standby/source.ts';
import { refusal } from '../support/scratch.ts';

test('a source is one Redis or some Sentinels, with the usual ports as defaults', () => {
  expect(parseSourceUrl('REDISS://[::1]/0')).toEqual({
    kind: 'redis',
    tls: true,
    endpoint: { host: '::1', port: 6379 },
  });
  expect(parseSourceUrl('sentinel://a:1, b/MyMaster')).toEqual({
    kind: 'sentinel',
    tls: false,
    masterName: 'MyMaster',
    sentinels: [
      { host: 'a', port: 1 },
      { host: 'b', port: 26379 },
    ],
  });
  expect(parseSourceUrl('sentinel+tls://a/m').tls).toBe(true);
});

test.each(['a:6379', 'http://a', 'redis://a,b', 'redis://a/3', 'redis://a:0', 'redis://a:70000', 'sentinel://a'])(
  '%s is no source',
  (url) => expect(parseSourceUrl(url)).toBeUndefined(),
);

test.each(['redis://:hunter2@a', 'redis://a?password=hunter2', 'sentinel://u:hunter2@a/m'])(
  'the password in %s is refused, and not repeated',
  async (url) => {
    const said = await refusal(() => loadSettings({}, { AUTOPILOT_STANDBY_OF: url }));
    expect(said).toContain('AUTOPILOT_STANDBY_PASSWORD');
    expect(said).not.toContain('hunter2');
  },
);

test('a source with TLS needs a certificate', async () => {
  const settings = loadSettings({}, { AUTOPILOT_STANDBY_OF: 'rediss://a' });
  expect(await refusal(() => sourceOf(settings))).toContain('AUTOPILOT_TLS_DIR');
});

import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.ts';
import { maskSecrets } from '../../src/config/credentials/mask-secrets.ts';
import { scratchFile } from '../support/scratch.ts';

test.each(['AUTOPILOT_SECRET_FILE', 'AUTOPILOT_SENTINEL_PASSWORD_FILE'])('each line of %s is masked', (variable) => {
  const settings = loadSettings({}, { [variable]: scratchFile('secret', 'first-half\nsecond-half\n') });
  expect(['a first-half', 'second-half b'].map((line) => maskSecrets(line, settings))).toEqual(['a ***', '*** b']);
});

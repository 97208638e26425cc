// The port by itself, with a status that the test sets.
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { storeOf } from '../../src/client/store.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { serveSentinel } from '../../src/features/sentinel/server.ts';
import { loadSettings } from '../../src/config/load.ts';
import { recordingLog, scratchDir } from '../support/scratch.ts';
import { Wire } from './wire.ts';

/** How member a sees a group of a, b and c, whose Redis ports are 1, 2 and 3. */
export function view({
  primary = 'b',
  sure = true,
  role = 'replica',
  epoch = 1,
  election = null,
  cause = 'founding',
  ...changes
} = {}) {
  const members = ['a', 'b', 'c'].map((name, at) => ({
    ...{ name, host: '127.0.0.1', redisPort: at + 1, sentinelPort: at + 11, runId: name, priority: 0 },
    ...{ reachable: true, linked: true, readable: true, announced: true, redis: 'up', unfit: null, stopping: false },
    standing: name === primary ? 'primary' : 'voter',
    ...changes[name],
  }));
  const named = sure ? members.find(({ name }) => name === primary) : null;
  const state = election ? { state: 'electing', election: { cause: election } } : { state: 'serving', election: null };
  const record = { ...state, timeoutMs: 60_000, primary: { name: primary, runId: primary }, history: [{ cause }] };
  return { name: 'a', role, epoch, primary: named, members, record, troubles: [] };
}

export async function serve(env = {}, given, first = view()) {
  const port = given ?? (await freePort());
  const settings = loadSettings({}, { AUTOPILOT_BIND: '127.0.0.1', AUTOPILOT_SENTINEL_PORT: String(port), ...env });
  const { log, entries } = recordingLog();
  const state = { status: first, asked: 0 };
  let listener;
  const status = () => (state.asked++, state.status);
  const store = await storeOf({ ...settings, store: pathToFileURL(scratchDir()).href });
  const service = await serveSentinel({
    settings,
    log,
    store,
    status,
    isUserLogin: () => false,
    onStatus: (given) => (listener = given),
  });
  onTestFinished(() => service.stop());
  const show = (next) => listener((state.status = next));
  show(state.status);
  return { port, state, entries, show, open: () => Wire.open(port) };
}

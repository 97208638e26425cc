import { byName, commandKind } from '../commands.ts';
import { timeout } from './hooks.ts';
import { duration, integer, matching, oneOf } from '../kinds.ts';
import { setting, type ValueKind } from '../setting.ts';

type ValueOf<K> = K extends ValueKind<infer T> ? T : never;

const periodic = {
  timeoutMs: setting('timeout', duration(), 'A run that takes longer is killed.', { derived: 'the interval' }),
  role: setting('role', oneOf('any', 'primary', 'replica'), 'Runs only while the member has this role.', {
    default: 'any',
  }),
};

const task = commandKind({
  intervalMs: setting('interval', duration(10), 'From the start of one run to the next.', { default: '1m' }),
  ...periodic,
});

const sensor = commandKind({
  intervalMs: setting('interval', duration(10), 'From the start of one run to the next.', { default: '15s' }),
  ...periodic,
  help: setting('help', matching('text', /^.{1,500}$/, 'one line of up to 500 characters'), "The metric's help text."),
});

const coprocess = commandKind({
  restart: setting('restart', oneOf('always', 'on-failure', 'never'), 'When to start it again.', { default: 'always' }),
  maxRestarts: setting('maxRestarts', integer(0, 1_000_000), 'Give up after this many restarts.', {
    derived: 'no limit',
  }),
  stopTimeoutMs: setting('stopTimeout', duration(), 'The wait between SIGTERM and SIGKILL.', { default: '5s' }),
});

const name = matching('name', /^\w[\w.-]{0,252}$/, 'a name of letters, digits, dots, underscores and hyphens');

const watch = commandKind({
  service: setting('service', name, 'The service to watch.', {
    derived: "the watch's name",
  }),
  namespace: setting('namespace', name, "The service's Kubernetes namespace.", { derived: "the record's" }),
  tag: setting('tag', name, 'Only the instances with this Consul tag.'),
  timeoutMs: timeout('30s'),
});

export type TaskSettings = ValueOf<typeof task>;
export type Sensor = ValueOf<typeof sensor>;
export type Coprocess = ValueOf<typeof coprocess>;
export type Watch = ValueOf<typeof watch>;

export const jobSettings = {
  tasks: setting('tasks', byName(task), 'Commands that run at intervals.', { live: true }),
  coprocesses: setting('coprocesses', byName(coprocess), 'Programs that are kept running beside Redis.', {
    live: true,
  }),
  watches: setting('watches', byName(watch), "Commands that run when another service's instances change.", {
    live: true,
  }),
  sensors: setting('sensors', byName(sensor), 'Commands whose printed number becomes a metric.', { live: true }),
};

import { expect, test } from 'vitest';
import { checkMayExit } from '../../src/agent/upgrade/service-manager.ts';

const SHELL = {
  pid: 900,
  parentPid: 800,
  parentName: 'bash',
  initName: 'systemd',
  pidNamespace: 'pid:[4026531836]',
  cgroups: '0::/user.slice/user-0.slice/session-1.scope',
  env: {},
};
const CONTAINER = { pidNamespace: 'pid:[4026532999]', initName: 'tini', cgroups: '0::/' };
const UNIT = {
  parentPid: 1,
  parentName: 'systemd',
  initName: 'systemd',
  cgroups: '0::/system.slice/redis-autopilot.service',
};

test.each([
  ['a shell', {}],
  ["a desktop's terminal", { env: { INVOCATION_ID: 'a' } }],
  ['nohup, after its shell has gone', { parentPid: 1, parentName: 'systemd' }],
  ['a shell in a container, with a PIDFILE', { ...CONTAINER, env: { PIDFILE: '/run/a' } }],
  ["a shell in a system's container", { ...CONTAINER, initName: 'systemd' }],
  ['a unit with a PIDFile', { ...UNIT, env: { INVOCATION_ID: 'a', PIDFILE: '/run/a' } }],
  ["the same in a system's container", { ...CONTAINER, ...UNIT, env: { INVOCATION_ID: 'a', PIDFILE: '/run/a' } }],
])('an agent may be upgraded under %s', (_name, surroundings) => {
  expect(() => checkMayExit({ ...SHELL, ...surroundings })).not.toThrow();
});

test.each([
  ['as process 1', { pid: 1, parentPid: 0, parentName: '', initName: 'node' }],
  ["under the image's tini", { parentPid: 1, parentName: 'tini' }],
  ['under a script that is process 1', { parentPid: 1, parentName: 'sh', initName: 'sh', env: { PIDFILE: '/run/a' } }],
  ['under a script under tini', { parentName: 'sh' }],
  ['with `docker run --init`', { parentName: 'tini', initName: 'docker-init' }],
  ['in a pod that shares its process ids', { parentPid: 0, parentName: '', initName: 'pause' }],
  ["with the host's process ids", { ...SHELL, parentName: 'tini' }],
])('an upgrade is refused in a container: %s', (_name, surroundings) => {
  expect(() => checkMayExit({ ...SHELL, ...CONTAINER, ...surroundings })).toThrow('container');
});

test.each([
  ['under runsv', { parentName: 'runsv' }],
  ['no PIDFile', { ...UNIT, env: { INVOCATION_ID: 'a' } }],
])('an upgrade is refused: %s', (cause, surroundings) => {
  expect(() => checkMayExit({ ...SHELL, ...surroundings })).toThrow(cause);
});

import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { ask } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, scenario, succeed } from '../support/scenario.ts';

describe.concurrent('a password', () => {
  const password = `s3cret "quoted" \\ #'$x`;
  const options = { password, members: { 'redis-2': { mode: 'sidecar' } } };

  scenario('from a variable or a file protects the group, and is never shown', options, async (group) => {
    const file = join(group.dir, 'password');
    writeFileSync(file, `${password}\r\n`);
    for (const { env } of group.hosts.slice(1)) {
      Object.assign(env, { AUTOPILOT_REDIS_PASSWORD: undefined, AUTOPILOT_REDIS_PASSWORD_FILE: file });
    }
    const before = await group.start();
    for (const host of group.hosts)
      await expect(ask({ ...host, password: undefined }, 'PING')).rejects.toThrow(/NOAUTH/);
    const writer = await group.write(5);
    before.primary.killRedis();
    const { primary } = await failedOver(group, before);
    await expectPromisesKept(group, writer);

    const shown = [
      group.journal.text(),
      (await primary.http('/status')).body,
      await succeed(group, 'status', '--json'),
    ];
    expect(shown.join()).not.toContain('s3cret');
  });
});

describe.concurrent('hooks', () => {
  // The tests' own variable NOTES names a file for each member.
  const note = (words) => ['sh', '-c', `echo ${words} >> "$NOTES"`];
  const notesOf = (host) => (existsSync(host.env.NOTES) ? readFileSync(host.env.NOTES, 'utf8').trim().split('\n') : []);
  const hooks = {
    preStart: note('preStart'),
    onChange: note('$AUTOPILOT_ROLE $AUTOPILOT_EPOCH'),
    preStop: note('preStop'),
    postStop: note('postStop'),
    health: { command: 'test ! -e "$NOTES.sick"', interval: '200ms' },
  };

  scenario('follow a member from start to stop', { size: 2, config: { hooks } }, async (group) => {
    for (const host of group.hosts) host.env.NOTES = join(host.plan.dir, 'notes');
    const lastNoteIs = (host, words) => waitFor(`"${words}" from ${host.name}`, () => notesOf(host).at(-1) === words);
    const before = await group.start();
    const sick = before.primary;
    await lastNoteIs(sick, `primary ${before.record.epoch}`);
    expect(notesOf(sick)[0]).toBe('preStart');

    const writer = await group.write(5);
    writeFileSync(`${sick.env.NOTES}.sick`, '');
    await waitFor('the unfit primary to hand over', async () => (await before.replicas[0].status()).writable);
    expect((await sick.http('/readyz')).code).toBe(503);
    rmSync(`${sick.env.NOTES}.sick`);
    const after = await failedOver(group, before);
    await lastNoteIs(sick, `replica ${after.record.epoch}`);
    await lastNoteIs(after.primary, `primary ${after.record.epoch}`);
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);

    expect(await sick.stop()).toBe(0);
    expect(notesOf(sick).filter((words) => words.endsWith('Stop'))).toEqual(['preStop', 'postStop']);
  });

  const failing = { size: 1, config: { hooks: { preStart: 'echo not today; exit 3' } } };
  scenario('a failing preStart stops the start', failing, async (group) => {
    const [host] = group.hosts;
    await host.start();
    expect(await host.agent.exited).toBeGreaterThan(0);
    await waitFor("the hook's labelled output", () =>
      /preStart.*not today|not today.*preStart/.test(group.journal.text()),
    );
    expect(group.journal.text()).not.toContain('Redis is starting');
  });
});

describe.concurrent("the user's own Redis configuration", () => {
  const redisArgs = ['--maxmemory', '64mb', '--repl-backlog-size', '3mb'];
  for (const mode of ['entrypoint', 'sidecar']) {
    scenario(`is honoured in ${mode} mode`, { size: 1, mode, redisArgs }, async (group) => {
      const { primary } = await group.start();
      expect(await primary.info('maxmemory')).toBe(String(64 << 20));
      expect(await primary.info('repl_backlog_size')).toBe(String(3 << 20));
      expect(group.journal.text(primary.name)).toContain('Ready to accept connections');
    });
  }
});

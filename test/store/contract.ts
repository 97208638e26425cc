import { setTimeout as sleep } from 'node:timers/promises';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer as createTlsServer } from 'node:https';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { failureOf, GROUP, listen, NO_RECORD, open, proxyTo, recordAt, watch } from './support.ts';

/** What every store promises. */
export function storeContract(lab) {
  const client = () => open(lab.server.env());

  describe('compare-and-set', () => {
    test('creates a record only where there is none, and replaces only the expected version', async () => {
      const store = await client();
      expect(await store.read()).toEqual(NO_RECORD);
      const first = await store.compareAndSet(recordAt(1), null);
      expect(await store.read()).toEqual({ record: recordAt(1), version: first });
      expect(await store.compareAndSet(recordAt(9), null)).toBeNull();

      const second = await store.compareAndSet(recordAt(2), first);
      expect(await store.compareAndSet(recordAt(9), first)).toBeNull();
      expect(await store.read()).toEqual({ record: recordAt(2), version: second });
    });

    test('takes a version that another client got', async () => {
      const version = await (await client()).compareAndSet(recordAt(1), null);
      expect(await (await client()).compareAndSet(recordAt(2), version)).toEqual(expect.any(String));
    });

    test('gives the true version when the same record is written again', async () => {
      const store = await client();
      const again = await store.compareAndSet(recordAt(1), await store.compareAndSet(recordAt(1), null));
      expect((await store.read()).version).toBe(again);
    });

    test.each(['', '0', '0/0', '../x', 'nonsense'])('loses with %j, which is no version', async (version) => {
      const store = await client();
      expect(await store.compareAndSet(recordAt(9), version)).toBeNull();
      await store.compareAndSet(recordAt(1), null);
      expect(await store.compareAndSet(recordAt(9), version)).toBeNull();
      expect((await store.read()).record).toEqual(recordAt(1));
    });

    test('has exactly one winner in every race', async () => {
      const stores = await Promise.all(Array.from({ length: 5 }, client));
      let version = null;
      for (let round = 0; round < 15; round++) {
        const results = await Promise.all(
          stores.map((store, at) => store.compareAndSet(recordAt(round * 10 + at), version)),
        );
        expect(results.filter(Boolean)).toHaveLength(1);
        version = results.find(Boolean);
        expect(await stores[0].read()).toEqual({ record: recordAt(round * 10 + results.indexOf(version)), version });
      }
    });

    test('never accepts a version from before a deletion', async () => {
      const store = await client();
      const old = await store.compareAndSet(recordAt(1), null);
      await lab.server.deleteRecord(GROUP);
      expect(await store.compareAndSet(recordAt(2), old)).toBeNull();
      expect(await store.read()).toEqual(NO_RECORD);

      const version = await store.compareAndSet(recordAt(1), null);
      expect(await store.compareAndSet(recordAt(2), old)).toBeNull();
      expect(await store.read()).toEqual({ record: recordAt(1), version });
    });
  });

  describe('the stored text', () => {
    test("keeps a later release's fields", async () => {
      const later = recordAt(1, { zone: { a: [1] }, floor: { epoch: 3, offset: 100, hash: 'x' } });
      later.members[0].rack = 'r1';
      await lab.server.putRawRecord(GROUP, JSON.stringify(later));
      const store = await client();
      const { record, version } = await store.read();
      await store.compareAndSet({ ...record, revision: 2 }, version);
      expect((await store.read()).record).toEqual({ ...later, revision: 2 });
    });

    test('may have a byte order mark and CRLF', async () => {
      await lab.server.putRawRecord(
        GROUP,
        `\uFEFF${JSON.stringify(recordAt(1), null, 2).replaceAll('\n', '\r\n')}\r\n`,
      );
      expect((await (await client()).read()).record).toEqual(recordAt(1));
    });

    test.each([
      ['empty', '', /damaged \(it is not JSON\).*Delete/],
      ['cut short', '{"format":1,', /damaged \(it is not JSON\).*Delete/],
      ['not an object', '[]', /damaged \(it is not an object\)/],
      ['wrong in one field', JSON.stringify(recordAt(1, { epoch: -1 })), /damaged \(epoch: /],
      ['of a newer format', '{"format":2}', /has format 2.*Upgrade/],
    ])('is refused and left alone when it is %s', async (_, text, message) => {
      await lab.server.putRawRecord(GROUP, text);
      const store = await client();
      expect(await store.compareAndSet(recordAt(1), null)).toBeNull();
      expect(await failureOf(store.read())).toMatch(message);
      expect(await failureOf(store.read())).toContain(store.description);
    });
  });

  describe('a watch', () => {
    test('reports the stored record, then creation, change and deletion, each once', async () => {
      const store = await client();
      const seen = watch(await client());
      await seen.reaches(null);
      const expected = [NO_RECORD];
      for (const revision of [1, 2, null, 3, 4]) {
        if (revision === null) await lab.server.deleteRecord(GROUP);
        else await store.compareAndSet(recordAt(revision), expected.at(-1).version);
        expected.push(await store.read());
        await seen.reaches(expected.at(-1).version);
      }
      expect(seen.records).toEqual(expected);
      expect(seen.errors).toEqual([]);
    });

    test('never goes back during a burst of writes', async () => {
      const store = await client();
      const seen = watch(store);
      let version = null;
      for (let revision = 1; revision <= 30; revision++)
        version = await store.compareAndSet(recordAt(revision), version);
      await seen.reaches(version);
      const revisions = seen.records.map(({ record }) => record?.revision ?? 0);
      expect(revisions).toEqual([...new Set(revisions)].sort((a, b) => a - b));
      expect(seen.errors).toEqual([]);
    });

    test('reports a damaged record as an error, and goes on once it is mended', async () => {
      const store = await client();
      const seen = watch(store);
      await seen.reaches(await store.compareAndSet(recordAt(1), null));
      await lab.server.putRawRecord(GROUP, 'oops');
      await seen.fails(/damaged/);
      expect(seen.records.at(-1).record).toEqual(recordAt(1));
      await lab.server.putRawRecord(GROUP, JSON.stringify(recordAt(2)));
      await seen.reaches((await store.read()).version);
    });

    test('is silent once it is aborted or its store is closed', async () => {
      const [store, other] = [await client(), await client()];
      const [aborted, closed, live] = [watch(store), watch(other), watch(store)];
      for (const seen of [aborted, closed, live]) await seen.reaches(null);
      aborted.stop();
      other.close();
      await live.reaches(await store.compareAndSet(recordAt(1), null));
      for (const seen of [aborted, closed]) expect(seen).toMatchObject({ records: [NO_RECORD], errors: [] });
    });
  });
}

/** What a store with a server promises besides. */
export function serverContract(lab) {
  // etcd's calls and watches share one connection.
  const connectionsWithWatch = () => (lab.server.kind === 'etcd' ? 1 : 2);

  describe('with a server', () => {
    test('a forbidden call is an error, and neither "no record" nor a lost write', async () => {
      const store = await open(lab.server.env(), { group: 'other' });
      const admin = await open(lab.server.adminEnv(), { group: 'other' });
      const remedy = /key_prefix "redis-autopilot\/other\/"|bind a Role|readwrite redis-autopilot\/other\//;
      expect(await failureOf(store.read())).toMatch(remedy);
      const version = await admin.compareAndSet(recordAt(1), null);
      expect(await failureOf(store.read())).toMatch(remedy);
      expect(await failureOf(store.compareAndSet(recordAt(2), version))).toMatch(remedy);
      const seen = watch(store);
      await seen.fails(remedy);
      expect(seen.records).toEqual([]);
    });

    test('an unreachable server is an error that names it', async () => {
      const port = await freePort();
      const store = await open(lab.server.env({ host: '127.0.0.1', port }));
      const message = new RegExp(`Cannot reach .* at 127.0.0.1:${port}: .*ECONNREFUSED`);
      expect(await failureOf(store.read())).toMatch(message);
      expect(await failureOf(store.compareAndSet(recordAt(1), null))).toMatch(message);
    });

    test.each([200, 404, 409, 503])('a %i from some other service is an error', async (status) => {
      const answer = (_, response) => response.writeHead(status, { 'content-type': 'application/json' }).end('{}');
      const pem = (name) => readFileSync(join(lab.dir, lab.server.kind, name));
      const impostor = {
        etcd: () => createHttp2Server(answer),
        consul: () => createServer(answer),
        kubernetes: () => createTlsServer({ cert: pem('cert.pem'), key: pem('key.pem') }, answer),
      }[lab.server.kind]();
      const version = await (await open(lab.server.env())).compareAndSet(recordAt(1), null);
      const store = await open(lab.server.env(await listen(impostor)));
      expect(await failureOf(store.read())).toContain(`answered ${status}`);
      expect(await failureOf(store.compareAndSet(recordAt(2), version))).toContain(`answered ${status}`);
      await watch(store).fails(`answered ${status}`);
    });

    test('opening makes no connection, and calls share one that a watch leaves free', async () => {
      const proxy = await proxyTo(lab.server);
      let version = await (await open(lab.server.env())).compareAndSet(recordAt(1), null);
      const store = await open(lab.server.env(proxy));
      expect(proxy.connections()).toBe(0);
      const seen = watch(store);
      await seen.reaches(version);
      await expect.poll(proxy.connections).toBe(connectionsWithWatch());
      for (let revision = 2; revision < 10; revision++)
        version = await store.compareAndSet(recordAt(revision), version);
      await seen.reaches(version);
      expect(proxy.connections()).toBe(connectionsWithWatch());
    });

    test('calls to a frozen server time out, and a watch goes on after the thaw', async () => {
      const store = await open(lab.server.env());
      const version = await store.compareAndSet(recordAt(1), null);
      const seen = watch(store);
      await seen.reaches(version);
      await lab.server.freeze();
      onTestFinished(() => lab.server.thaw());
      const failures = await Promise.all([store.read(), store.compareAndSet(recordAt(2), version)].map(failureOf));
      for (const failure of failures) expect(failure).toContain('no answer within 2s');
      // The next is given longer, as the server may only be slow.
      const patient = store.read();
      await sleep(2_500);
      lab.server.thaw();
      expect((await patient).record).not.toBeNull();

      // The write in doubt may land at any time until another has moved the version.
      const latest = (await store.compareAndSet(recordAt(3), version)) ?? (await store.read()).version;
      await seen.reaches(latest);
    });

    test('the first call waits for a server that is slow to answer', async () => {
      const store = await open(lab.server.env());
      await lab.server.freeze();
      onTestFinished(() => lab.server.thaw());
      const first = store.read();
      await sleep(2_500);
      lab.server.thaw();
      expect((await first).record).toBeNull();
    });

    test('a watch outlasts a restart of the server, and says when that is back', async () => {
      const store = await open(lab.server.env());
      const version = await store.compareAndSet(recordAt(1), null);
      const seen = watch(store);
      await seen.reaches(version);
      await lab.server.restart();
      await seen.fails(/Cannot reach/);
      await expect.poll(() => seen.records.length).toBeGreaterThan(1);
      await seen.reaches(await store.compareAndSet(recordAt(2), version));
    });

    test('a call on a connection that has gone dead is repeated on another', async () => {
      const proxy = await proxyTo(lab.server);
      const store = await open(lab.server.env(proxy));
      await store.read();
      proxy.blackhole();
      const version = await store.compareAndSet(recordAt(1), null);
      proxy.blackhole();
      expect(await store.read()).toEqual({ record: recordAt(1), version });
    });

    test('a server that is too busy to answer is not flooded with connections', async () => {
      const proxy = await proxyTo(lab.server);
      const store = await open(lab.server.env(proxy));
      await store.read();
      proxy.blackhole();
      proxy.holdNewConnections();
      const before = proxy.connections();
      expect(await failureOf(store.read())).toContain('no answer within');
      expect(proxy.connections() - before).toBeLessThanOrEqual(lab.server.kind === 'kubernetes' ? 2 : 3);
    });

    test('a repeated write is never called lost if its first try landed', async () => {
      const other = await open(lab.server.env());
      const proxy = await proxyTo(lab.server);
      const store = await open(lab.server.env(proxy));
      const first = await store.compareAndSet(recordAt(1), null);
      proxy.dropReplies();
      const second = await store.compareAndSet(recordAt(2), first);
      expect(await store.read()).toEqual({ record: recordAt(2), version: second });

      // Another member builds on the write before its repeat gets through.
      proxy.dropReplies();
      const admit = proxy.holdNewConnections();
      const failure = failureOf(store.compareAndSet(recordAt(3), second));
      await expect.poll(async () => (await other.read()).record.revision).toBe(3);
      await other.compareAndSet(recordAt(4), (await other.read()).version);
      admit();
      expect(await failure).toContain('It may have been made');
    });

    test('a repeated write is called lost if another took its place', async () => {
      const proxy = await proxyTo(lab.server);
      const store = await open(lab.server.env(proxy));
      const version = await store.compareAndSet(recordAt(1), null);
      await (await open(lab.server.env())).compareAndSet(recordAt(2, { epoch: 4 }), version);
      proxy.blackhole();
      expect(await store.compareAndSet(recordAt(2), version)).toBeNull();
    });

    test('a blackholed watch is replaced, while one that is merely quiet raises no error', async () => {
      const store = await open(lab.server.env());
      const version = await store.compareAndSet(recordAt(1), null);
      const quiet = watch(store);
      await quiet.reaches(version);
      const proxy = await proxyTo(lab.server);
      const cut = watch(await open(lab.server.env(proxy)));
      await cut.reaches(version);
      await expect.poll(proxy.connections).toBe(connectionsWithWatch());
      proxy.blackhole();

      const next = await store.compareAndSet(recordAt(2), version);
      await quiet.reaches(next);
      expect(cut.records).toHaveLength(1);
      await cut.reaches(next);
      // By now the quiet one has been through the end of a round too.
      expect(quiet.errors).toEqual([]);
      expect(quiet.records).toHaveLength(2);
    });
  });
}

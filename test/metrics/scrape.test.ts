import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, scenario, succeed } from '../support/scenario.ts';
import { alerts, dashboard, metricsIn, read } from './examples.ts';

/** Metrics of features that this group does not use, and the folders that publish them. */
const OPTIONAL = /^redis_autopilot_(backup|tls)_/;

const familiesIn = (body) => body.match(/(?<=^# TYPE redis_autopilot_)\w+/gm);

/** The value of the first series with this name and these labels. */
function valueOf(body, name, ...labels) {
  const matches = (line) =>
    line.startsWith(`redis_autopilot_${name}{`) && labels.every((label) => line.includes(label));
  return Number(body.split('\n').find(matches)?.split(' ').at(-1));
}

async function startPrometheus(group) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = join(group.dir, 'prometheus.json');
  const targets = [...group.hosts, ...group.proxies].map(({ host, plan }) => `${host}:${plan.httpPort}`);
  const job = { job_name: 'agents', scrape_interval: '1s', static_configs: [{ targets }] };
  writeFileSync(config, JSON.stringify({ scrape_configs: [job] }));
  const program = await findProgram('prometheus');
  const flags = [`--config.file=${config}`, `--storage.tsdb.path=${group.dir}/tsdb`, `--web.listen-address=${address}`];
  const child = new Child([program, ...flags], process.env, (line) => group.journal.add('prometheus', line));
  const query = async (expr) => {
    const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query: expr })}`)).json();
    if (answer.status !== 'success') throw new Error(answer.error);
    return answer.data.result;
  };
  return { query, stop: () => child.killWithChildren() };
}

const options = { env: { AUTOPILOT_FAILURE_TIMEOUT: '5s' }, config: { hooks: { onChange: 'false' } } };

scenario('the metrics of a group and its proxy are right, and feed every panel and alert', options, async (group) => {
  const before = await group.start();
  const proxy = await group.startProxy();
  await proxy.redis('SET', 'key', 'before');
  await succeed(group, 'switchover');
  const { primary, replicas, record } = await failedOver(group, before);

  // These are the first scrapes, so all that is counted here happened before prom-client was loaded.
  const { body } = await primary.http('/metrics');
  const { body: ofReplica } = await replicas[0].http('/metrics');
  expect(valueOf(body, 'role', 'role="primary"', `group="${group.name}"`, `member="${primary.name}"`)).toBe(1);
  expect(valueOf(ofReplica, 'role', 'role="primary"')).toBe(0);
  expect(valueOf(body, 'epoch')).toBe(record.epoch);
  expect(valueOf(body, 'voters')).toBe(2);
  expect(valueOf(body, 'lease_margin_seconds')).toBeGreaterThan(0);
  expect(ofReplica).not.toContain('lease_margin_seconds');
  for (const each of [body, ofReplica]) expect(valueOf(each, 'failovers_total', 'cause="switchover"')).toBe(1);
  expect(valueOf(body, 'last_failover_duration_seconds')).toBe(record.history.at(-1).durationMs / 1000);
  expect(valueOf(body, 'hook_runs_total', 'hook="onChange"', 'outcome="failed"')).toBeGreaterThan(0);
  const writes = valueOf(body, 'store_request_duration_seconds_count', 'write');
  expect(writes).toBeGreaterThan(0);
  expect(valueOf(body, 'store_request_duration_seconds_bucket', 'write', '+Inf')).toBe(writes);

  await proxy.redis('SET', 'key', 'after');
  const { body: ofProxy } = await proxy.http('/metrics');
  expect(valueOf(ofProxy, 'proxy_has_primary', `group="${group.name}"`, `proxy="${hostname()}"`)).toBe(1);
  expect(valueOf(ofProxy, 'proxy_epoch')).toBe(record.epoch);
  expect(valueOf(ofProxy, 'proxy_durable')).toBe(1);
  expect(valueOf(ofProxy, 'proxy_moves_total', 'kind="handover"')).toBe(1);
  for (const name of ['commands_total', 'barriers_total'])
    expect(valueOf(ofProxy, `proxy_${name}`)).toBeGreaterThanOrEqual(2);
  expect(ofProxy).not.toContain('member=');

  for (const input of [body, ofProxy]) {
    const lint = spawnSync(await findProgram('promtool'), ['check', 'metrics'], { input, encoding: 'utf8' });
    expect(lint.status, lint.stdout + lint.stderr).toBe(0);
  }
  const manual = read('docs/monitoring.md');
  expect(familiesIn(body + ofReplica).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  // A proxy has just these, so no rule or panel about members can match its series.
  expect(new Set(familiesIn(ofProxy))).toEqual(new Set(manual.match(/(?<=`)proxy_\w+(?=`)/g)));
  const real = metricsIn(body + ofReplica + ofProxy);
  const used = metricsIn(JSON.stringify([alerts, dashboard]));
  expect(used.filter((name) => !real.includes(name) && !OPTIONAL.test(name))).toEqual([]);

  await succeed(group, 'pause');
  const prometheus = await startPrometheus(group);
  try {
    for (const { expr } of dashboard.panels.flatMap(({ targets = [] }) => targets)) {
      const filled = expr
        .replaceAll('$group', group.name)
        .replaceAll('$namespace', '.*')
        .replace(/\$__\w+/g, '1m');
      await waitFor(`data for ${filled}`, async () => (await prometheus.query(filled)).length > 0);
    }
    const holding = async () => {
      const results = await Promise.all(alerts.map(({ expr }) => prometheus.query(expr)));
      return alerts.filter((_, at) => results[at].length > 0).map(({ alert }) => alert);
    };
    await expect.poll(holding).toContain('RedisAutopilotPaused');
    await expect.poll(holding).not.toContain('RedisAutopilotNoPrimary');
    expect((await holding()).filter((alert) => alert.includes('Proxy'))).toEqual([]);
  } finally {
    await prometheus.stop();
  }
});

import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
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

/** The value of the first series with this name and these labels. */
function valueOf(body, name, ...labels) {
  const matches = (line) =>
    line.startsWith(`redis_autopilot_${name}{`) && labels.every((label) => line.includes(label));
  return Number(body.split('\n').find(matches)?.split(' ').at(-1));
}

async function startPrometheus(group) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = join(group.dir, 'prometheus.json');
  const targets = group.hosts.map(({ host, plan }) => `${host}:${plan.httpPort}`);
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

scenario("a group's metrics are right, and feed every panel and alert", options, async (group) => {
  const before = await group.start();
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
  const lint = spawnSync(await findProgram('promtool'), ['check', 'metrics'], { input: body, encoding: 'utf8' });
  expect(lint.status, lint.stdout + lint.stderr).toBe(0);

  const manual = read('docs/monitoring.md');
  const families = (body + ofReplica).match(/(?<=^# TYPE redis_autopilot_)\w+/gm);
  expect(families.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  const real = metricsIn(body + ofReplica);
  const used = metricsIn(JSON.stringify([alerts, dashboard]));
  expect(used.filter((name) => !real.includes(name) && !OPTIONAL.test(name))).toEqual([]);

  await succeed(group, 'pause');
  const prometheus = await startPrometheus(group);
  try {
    for (const { expr } of dashboard.panels.flatMap(({ targets }) => targets)) {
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
  } finally {
    await prometheus.stop();
  }
});

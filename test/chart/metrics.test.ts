// What `metrics` renders, with the rules given to the real promtool. test/e2e runs the exporter.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { findProgram } from '../support/programs.ts';
import { scratchFile } from '../support/scratch.ts';
import { podsIn, render, ROOT } from './render.ts';

const example = (name) => readFileSync(join(ROOT, 'examples/monitoring', name), 'utf8');

const metrics = {
  enabled: true,
  serviceMonitor: { enabled: true, labels: { release: 'prometheus' } },
  prometheusRule: { enabled: true },
  dashboard: { enabled: true },
};
const monitors = [{ namespaceSelector: {} }];
const { objects, find } = render({ metrics, proxy: { enabled: true }, networkPolicy: { enabled: true, monitors } });

test('the ServiceMonitor leads to the agents, the exporter and the proxy, and the NetworkPolicy lets it in', () => {
  const { metadata, spec } = find('ServiceMonitor');
  expect(metadata.labels.release).toBe('prometheus');
  const has = (labels, wanted) => Object.entries(wanted).every(([key, value]) => labels[key] === value);
  const services = objects.filter(
    (each) => each.kind === 'Service' && has(each.metadata.labels, spec.selector.matchLabels),
  );
  const targets = services.flatMap(({ spec: { selector, ports } }) => {
    const scraped = ports.filter(({ name }) => spec.endpoints.some(({ port }) => port === name));
    return podsIn(objects)
      .filter((pod) => has(pod.metadata.labels, selector))
      .flatMap((pod) => pod.spec.containers)
      .flatMap(({ name, ports: own = [] }) =>
        own
          .filter((port) => scraped.some(({ targetPort }) => targetPort === port.name))
          .map((port) => `${name}:${port.containerPort}`),
      );
  });
  expect(targets.sort()).toEqual(['autopilot:8008', 'metrics:9121', 'proxy:8008']);
  expect(find('NetworkPolicy', 'cache').spec.ingress.at(-1)).toEqual({
    from: monitors,
    ports: [{ port: 8008 }, { port: 9121 }],
  });
});

test("the PrometheusRule has the runbook's alerts, and they fire for this group alone", async () => {
  const { spec } = find('PrometheusRule');
  const alertsIn = ({ groups }) => groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  expect(alertsIn(spec)).toEqual(alertsIn(parse(example('alerts.yaml'))));

  const groups = ['default', 'other'].flatMap((space) =>
    ['cache', 'other'].map((group) => `namespace="${space}",group="${group}"`),
  );
  const firing = {
    exp_labels: { namespace: 'default', group: 'cache', severity: 'critical' },
    exp_annotations: { summary: 'No member of cache takes writes.' },
  };
  const tests = [
    {
      input_series: groups.map((labels) => ({ series: `redis_autopilot_writable{${labels}}`, values: '0x5' })),
      alert_rule_test: [{ eval_time: '3m', alertname: 'RedisAutopilotNoPrimary', exp_alerts: [firing] }],
    },
  ];
  const file = scratchFile('test.yaml', stringify({ rule_files: [scratchFile('rules.yaml', stringify(spec))], tests }));
  expect(execFileSync(await findProgram('promtool'), ['test', 'rules', file], { encoding: 'utf8' })).toContain(
    'SUCCESS',
  );
  for (const { expr } of spec.groups[0].rules)
    expect(expr).not.toMatch(/redis_autopilot_\w+\b(?!\{namespace="default", group="cache")/);
});

test("the dashboard is a ConfigMap with the label that Grafana's sidecar looks for", () => {
  const { metadata, data } = find('ConfigMap', 'cache-dashboard');
  expect(metadata.labels.grafana_dashboard).toBe('1');
  expect(JSON.parse(data['redis-autopilot.json'])).toEqual(JSON.parse(example('dashboard.json')));
});

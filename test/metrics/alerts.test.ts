import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { TROUBLE_CODES } from '../../src/core/model/status.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { findProgram } from '../support/programs.ts';
import { alerts, pathOf, read } from './examples.ts';

test.each([
  ['test rules', 'alerts.test.yaml'],
  ['check config', 'prometheus.yaml'],
])('promtool %s passes', async (verb, file) => {
  const command = [await findProgram('promtool'), ...verb.split(' '), pathOf(`examples/monitoring/${file}`)];
  const { code, stdout, stderr } = await Child.run(command, process.env);
  expect(code, stdout + stderr).toBe(0);
});

test('every alert is tested both firing and quiet', () => {
  const cases = parse(read('examples/monitoring/alerts.test.yaml')).tests.flatMap((each) => each.alert_rule_test);
  for (const { alert } of alerts) {
    const firing = cases.filter(({ alertname }) => alertname === alert).map((each) => each.exp_alerts.length > 0);
    expect(new Set(firing).size, alert).toBe(2);
  }
});

test('the runbook has an entry for every alert and every trouble', () => {
  const headings = read('docs/runbook.md').match(/(?<=^### ).*/gm);
  const wanted = [...alerts.map(({ alert }) => alert), ...TROUBLE_CODES];
  expect(wanted.filter((name) => !headings.includes(name))).toEqual([]);
});

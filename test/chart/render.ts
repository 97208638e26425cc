import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { findProgram } from '../support/programs.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const CHART = join(ROOT, 'charts/redis-autopilot');
export const objectsOf = (text) =>
  parseAllDocuments(text, { version: '1.1' }).flatMap((document) => document.toJS() ?? []);

const helm = await findProgram('helm');

export function render(values = {}, release = 'cache', chart = CHART) {
  const args = ['template', release, chart, '--kube-version=1.30.0', '--namespace=default', '-f', '-'];
  const { status, stdout, stderr } = spawnSync(helm, args, { input: JSON.stringify(values), encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  const objects = objectsOf(stdout);
  const find = (kind, name?) =>
    objects.find((object) => object.kind === kind && (name === undefined || object.metadata.name === name));
  return { objects, find, template: find('StatefulSet').spec.template };
}

/** The pods and pod templates among some objects. */
export function podsIn(objects) {
  return objects.flatMap((object) => (object.kind === 'Pod' ? object : (object.spec?.template ?? [])));
}

export function textsOf(secret) {
  return Object.fromEntries(
    Object.entries(secret.data).map(([key, text]) => [key, Buffer.from(text, 'base64').toString()]),
  );
}

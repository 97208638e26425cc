// A dry run of a release, in a copy of the repository. The workflow's own commands run, with a registry on loopback in
// place of GitHub's.
import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { freePort } from '../../src/tools/lab/ports.ts';
import { Daemon } from '../../src/tools/lab/servers/daemon.ts';
import { findProgram } from '../support/programs.ts';
import { scratchDir } from '../support/scratch.ts';

const root = join(import.meta.dirname, '../..');
const workflow = readFileSync(join(root, '.github/workflows/release.yaml'), 'utf8');
const { jobs } = parse(workflow);
const CHART = 'charts/redis-autopilot';
const STAMPED = ['package.json', `${CHART}/Chart.yaml`, `${CHART}/values.yaml`];

/** A repository with the files that a release reads, at this version and with these tags. */
async function checkout(version, tags = []) {
  const dir = scratchDir();
  for (const path of ['package.json', 'package-lock.json', 'scripts', CHART]) {
    cpSync(join(root, path), join(dir, path), { recursive: true });
  }
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  const read = (file) => readFileSync(join(dir, file), 'utf8');
  const edit = (file, from, to) => writeFileSync(join(dir, file), read(file).replace(from, to));
  const sh = async (script, env = {}) => {
    const bare = { PATH: process.env.PATH, HOME: dir, npm_config_update_notifier: 'false' };
    const options = { cwd: dir, env: { ...bare, ...env } };
    return (await promisify(execFile)('bash', ['-eo', 'pipefail', '-c', script], options)).stdout;
  };
  /** Runs a step of the workflow, and gives its outputs. */
  const step = async (job, id, env) => {
    writeFileSync(join(dir, 'output'), '');
    await sh(jobs[job].steps.find((each) => each.id === id).run, { ...env, GITHUB_OUTPUT: 'output' });
    return Object.fromEntries([...read('output').matchAll(/^(.*?)=(.*)$/gm)].map(([, key, value]) => [key, value]));
  };
  const stamp = (tag = `v${version}`, repository = 'Some-Org/Redis-Autopilot') =>
    step('pack', 'stamp', { GITHUB_REF_NAME: tag, GITHUB_REPOSITORY: repository });

  for (const file of ['package.json', 'package-lock.json']) edit(file, /"version": ".*"/, `"version": "${version}"`);
  await sh(`node scripts/release.js version; git init -q; git config user.name A; git config user.email a@example.com
    git add package.json package-lock.json charts; git commit -qm Start; ${tags.map((tag) => `git tag ${tag};`).join('')}`);
  return { dir, read, edit, sh, step, stamp };
}

async function startRegistry() {
  const [dir, host] = [scratchDir(), `127.0.0.1:${await freePort()}`];
  writeFileSync(join(dir, 'config.yml'), `{ version: 0.1, storage: { inmemory: {} }, http: { addr: '${host}' } }`);
  const registry = new Daemon(await findProgram('docker-registry'), ['serve', join(dir, 'config.yml')], dir);
  onTestFinished(() => registry.stop());
  await registry.start(() => fetch(`http://${host}/v2/`));
  return host;
}

test('npm version makes a tag whose command, SBOM, image and chart have one version', async () => {
  const { dir, read, sh, step, stamp } = await checkout('1.2.2');
  await sh('npm version patch; git diff --exit-code');
  const names = await stamp((await sh('git describe')).trim());
  const image = 'ghcr.io/some-org/redis-autopilot:1.2.3';
  expect(names).toMatchObject({ version: '1.2.3', 'image-tags': `${image},ghcr.io/some-org/redis-autopilot:latest` });
  expect(Object.keys(jobs.pack.outputs).sort()).toEqual(Object.keys(names).sort());
  expect(JSON.parse(read('package.json')).repository.url).toBe('git+https://github.com/Some-Org/Redis-Autopilot.git');

  cpSync(join(root, 'src'), join(dir, 'src'), { recursive: true });
  await sh('node scripts/build.js');
  expect(await sh('dist/main.js --version')).toBe('1.2.3\n');
  expect(JSON.parse(read('dist/sbom.cdx.json')).metadata.component.version).toBe('1.2.3');
  const manifests = await sh('dist/main.js operator manifests --namespace default');
  expect(manifests).toContain(`image: ${image}\n`);
  expect(manifests).toContain(`--image=${image}\n`);

  const registry = await startRegistry();
  const charts = names.charts.replace('ghcr.io', registry);
  const PATH = dirname(await findProgram('helm')) + delimiter + process.env.PATH;
  // A function of this name adds the flag that a registry without TLS needs.
  const env = { PATH, CHARTS: charts, 'BASH_FUNC_helm%%': '() { command helm "$@" --plain-http; }' };
  await sh(`helm package ${CHART} --destination chart`, { PATH });
  const { digest } = await step('chart', 'push', env);
  const headers = { accept: 'application/vnd.oci.image.manifest.v1+json' };
  const pushed = await fetch(`http://${registry}/v2/some-org/charts/redis-autopilot/manifests/${digest}`, { headers });
  expect((await pushed.json()).annotations['org.opencontainers.image.source']).toBe(names.source);

  await sh(`helm pull oci://${charts}/redis-autopilot --untar --untardir pulled`, env);
  expect(parse(read('pulled/redis-autopilot/Chart.yaml'))).toMatchObject({ version: '1.2.3', appVersion: '1.2.3' });
  const rendered = await sh('helm template cache pulled/redis-autopilot --kube-version 1.30.0', { PATH });
  const images = [...rendered.matchAll(/\bimage"?: ?"?([^\s",]+)/g)].map(([, each]) => each);
  expect(new Set(images)).toEqual(new Set([image, names['redis-image']]));
});

test.each([
  ['2.0.0-rc.1', ['v1.10.0'], 'next', 1],
  ['1.9.1', ['v1.10.0'], 'backport', 1],
  ['1.10.0', ['v1.9.1', 'v1.10.0', 'v2.0.0-rc.1'], 'latest', 2],
])('%s, among the tags %j, is published as %s', async (version, tags, channel, imageTags) => {
  const names = await (await checkout(version, tags)).stamp();
  expect(names.channel).toBe(channel);
  expect(names['image-tags'].match(/(?<=:)[^,]+/g)).toEqual([version, 'latest'].slice(0, imageTags));
});

test.each([
  ['The tag is v1.2.4, but package.json asks for v1.2.3', { tag: 'v1.2.4' }],
  ['Use one such as 1.2.3', { version: '1.2.3+build' }],
  ['is not of the form OWNER/REPOSITORY', { repository: 'https://github.com/a/b' }],
  ["Chart.yaml's version is 1.0.0", { change: [`${CHART}/Chart.yaml`, 'version: 1.2.3', 'version: 1.0.0'] }],
  ["Chart.yaml's appVersion is 1.0.0", { change: [`${CHART}/Chart.yaml`, 'Version: 1.2.3', 'Version: 1.0.0'] }],
  ["package-lock.json's version is 1.0.0", { change: ['package-lock.json', '1.2.3', '1.0.0'] }],
  ['Name an exact version', { change: [`${CHART}/files/shared.json`, /"redis:8[^"]*"/g, '"redis:8"'] }],
  ['has no line "image: ..."', { change: [`${CHART}/values.yaml`, /^image: .*/m, ''] }],
])(
  'a release is refused, and no file is changed: %s',
  async (message, { version = '1.2.3', tag, repository, change }) => {
    const { read, edit, stamp } = await checkout(version);
    if (change) edit(...change);
    const before = STAMPED.map(read);
    await expect(stamp(tag, repository)).rejects.toThrow(message);
    expect(STAMPED.map(read)).toEqual(before);
  },
);

test('a job that may publish waits for the check of the tag and for the tests, and installs no package', () => {
  const awaited = (name) => [jobs[name].needs ?? []].flat().flatMap((each) => [each, ...awaited(each)]);
  const publishers = Object.keys(jobs).filter((name) => Object.values(jobs[name].permissions ?? {}).includes('write'));
  expect(parse(workflow).permissions).toEqual({ contents: 'read' });
  expect(publishers).toEqual(['image', 'chart', 'npm', 'announce']);
  for (const name of publishers) {
    expect(awaited(name)).toEqual(expect.arrayContaining(['pack', 'test']));
    expect(JSON.stringify(jobs[name].steps)).not.toMatch(/npm (ci|install)/);
  }
});

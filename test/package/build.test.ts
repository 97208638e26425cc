import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { bundledPackages } from '../../scripts/build/notices.js';
import { scratchDir, scratchFile } from '../support/scratch.ts';

const root = join(import.meta.dirname, '../..');
const run = promisify(execFile);
const read = (...path) => readFileSync(join(...path), 'utf8');
const readJson = (...path) => JSON.parse(read(...path));

test('the npm package carries every dependency', () => {
  const { dependencies, bundleDependencies } = readJson(root, 'package.json');
  expect(bundleDependencies).toEqual(Object.keys(dependencies));
});

describe('dist/', () => {
  const dist = mkdtempSync(join(tmpdir(), 'autopilot-dist-'));
  const components = () => readJson(dist, 'sbom.cdx.json').components;
  beforeAll(() => run(process.execPath, [join(root, 'scripts/build.js'), dist]), 120_000);
  afterAll(() => rmSync(dist, { recursive: true }));

  test('has an SBOM with every package that the source maps name, and no tool', () => {
    const sources = readdirSync(join(dist, 'maps')).flatMap((map) => readJson(dist, 'maps', map).sources);
    const mapped = sources.flatMap((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []);
    const listed = components().map(({ name }) => name);
    expect(mapped).toContain('ioredis');
    expect(listed).toEqual(expect.arrayContaining([...new Set(mapped)]));
    expect(listed).not.toContain('vitest');
    expect(readJson(dist, 'sbom.cdx.json')).toMatchObject({
      bomFormat: 'CycloneDX',
      metadata: { component: { name: 'redis-autopilot' } },
    });
  });

  test('holds no package that only devDependencies lead to', () => {
    const running = Object.entries(readJson(root, 'package-lock.json').packages)
      .filter(([, { dev }]) => !dev)
      .map(([path, { version }]) => `${path.replace(/.*node_modules\//, '')}@${version}`);
    expect(running).toEqual(expect.arrayContaining(components().map((each) => each['bom-ref'])));
  });

  test("has each package's licence text", () => {
    const notices = read(dist, 'THIRD-PARTY-NOTICES.txt');
    const named = [...notices.matchAll(/^={80}\n(\S+) \(.*\)\n={80}\n\n./gm)].map(([, id]) => id);
    expect(named.sort()).toEqual(
      components()
        .map((each) => each['bom-ref'])
        .sort(),
    );
    expect(notices).toContain(read(root, 'node_modules/ioredis/LICENSE').trim());
  });

  test("is under no licence that the image's label leaves out", () => {
    const [, label] = /image\.licenses="(.*)"/.exec(read(root, 'docker/Dockerfile'));
    const licenses = components().flatMap(({ licenses = [] }) =>
      licenses.map(({ license, expression }) => license?.id ?? expression),
    );
    expect(label.split(' AND ')).toEqual(expect.arrayContaining([...new Set(licenses)]));
  });

  test('gives stack traces with the lines of src/, if Node is asked to', async () => {
    const tracer = scratchFile('trace.cjs', 'console.error = () => console.log(new Error().stack);');
    const args = ['--enable-source-maps', '--require', tracer, join(dist, 'main.js'), 'status', '--config', '/no/such'];
    const { stdout } = await run(process.execPath, args).catch((failure) => failure);
    const [, file, line] = /\/(src\/[\w/-]+\.ts):(\d+)/.exec(stdout);
    expect(read(root, file).split('\n')[line - 1]).toContain('console.error(');
  });
});

describe('a bundled package', () => {
  function licenseOf(manifest, files = {}) {
    const dir = scratchDir();
    const folder = join(dir, 'node_modules/outer/node_modules/@some/thing');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), JSON.stringify({ name: '@some/thing', version: '1.0.0', ...manifest }));
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return bundledPackages(dir, ['src/main.ts', join(folder, 'lib/index.js')])[0].text;
  }

  test('gives its licence file and its NOTICE', () => {
    expect(licenseOf({}, { 'Licence.md': 'Terms.\n', NOTICE: 'Credits.\n' })).toBe('Terms.\n\nCredits.');
  });

  test('that only names its licence gets the standard text', () => {
    expect(licenseOf({ license: 'MIT', author: { name: 'Ann' } })).toMatch(/by Ann.*Permission is hereby granted/s);
    expect(() => licenseOf({ license: 'Zlib' })).toThrow(/@some\/thing@1.0.0 ships no text.*Zlib.txt/);
  });

  test.each([{}, { license: 'UNLICENSED' }])('with no licence fails the build: %j', (manifest) => {
    expect(() => licenseOf(manifest)).toThrow('@some/thing@1.0.0 has no licence');
  });
});

test('the lockfile names no registry', () => {
  expect(read(root, 'package-lock.json')).not.toContain('"resolved"');
});

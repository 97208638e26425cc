// Collects the licence of each package whose code is in the bundle.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LICENSE_FILE = /^(licen[cs]e|copying|unlicense)([.-]|$)/i;
/** The Apache licence asks that such a file be passed on. */
const NOTICE_FILE = /^notice([.-]|$)/i;

/** The packages that these source files belong to. Throws if one has no licence. */
export function bundledPackages(root, inputs) {
  const folders = new Set(inputs.flatMap((path) => PACKAGE_FOLDER.exec(path)?.[0] ?? []));
  const packages = [...folders].map((folder) => readPackage(resolve(root, folder)));
  const byId = new Map(packages.map((each) => [each.id, each]));
  return [...byId.keys()].sort().map((id) => byId.get(id));
}

export function notices(packages) {
  const rule = '='.repeat(80);
  const sections = packages.map(({ id, license, text }) => `${rule}\n${id} (${license})\n${rule}\n\n${text}\n`);
  return ['redis-autopilot holds code from the following packages, under these licences.\n', ...sections].join('\n');
}

function readPackage(folder) {
  const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const id = `${manifest.name}@${manifest.version}`;
  const read = (pattern) =>
    readdirSync(folder)
      .filter((name) => pattern.test(name))
      .map((name) => readFileSync(join(folder, name), 'utf8').trim());
  const own = read(LICENSE_FILE);
  const texts = own.length > 0 ? own : [standardText(id, manifest)];
  const license = typeof manifest.license === 'string' ? manifest.license : 'see the text';
  return { id, license, text: [...texts, ...read(NOTICE_FILE)].join('\n\n') };
}

/** For a package that names its licence in package.json, and ships no text of it. */
function standardText(id, { license, author }) {
  if (typeof license !== 'string' || license === 'UNLICENSED') {
    throw new Error(`${id} has no licence, so it may not be bundled. Use another package.`);
  }
  const file = join(import.meta.dirname, 'licenses', `${license}.txt`);
  if (!existsSync(file)) {
    throw new Error(`${id} ships no text of its licence, ${license}. Put the standard text in ${file}.`);
  }
  const by = author ? `, by ${author.name ?? author},` : '';
  return `This package${by} ships no licence file. The standard text follows.\n\n${readFileSync(file, 'utf8').trim()}`;
}

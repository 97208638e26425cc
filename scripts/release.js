// Gives a release its version and its names. It publishes nothing. docs/releasing.md says how to try it.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { parse } from 'yaml';

const USAGE = `Run one of these in the repository's root:
  node scripts/release.js version                      copies package.json's version to the chart
  node scripts/release.js stamp TAG OWNER/REPOSITORY   checks the tag, and writes and prints the public names`;

const CHART = 'charts/redis-autopilot/Chart.yaml';
const VALUES = 'charts/redis-autopilot/values.yaml';
const SHARED = 'charts/redis-autopilot/files/shared.json';

class Refusal extends Error {}

const read = (file) => readFileSync(file, 'utf8');

/** Gives a YAML file's text with new values for some of its top-level keys. */
function withKeys(file, values) {
  return Object.entries(values).reduce((text, [key, value]) => {
    const line = new RegExp(`^${key}: .*`, 'm');
    if (!line.test(text)) throw new Refusal(`${file} has no line "${key}: ...".`);
    return text.replace(line, `${key}: ${value}`);
  }, read(file));
}

function copyVersion() {
  const { version } = JSON.parse(read('package.json'));
  writeFileSync(CHART, withKeys(CHART, { version, appVersion: version }));
  return {};
}

function checkVersions(tag, version) {
  // An image's tag cannot hold the + of build metadata.
  if (!/^\d+\.\d+\.\d+(-[\dA-Za-z.-]+)?$/.test(version)) {
    throw new Refusal(`package.json has the version ${version}. Use one such as 1.2.3 or 1.2.3-rc.1.`);
  }
  if (tag !== `v${version}`) {
    throw new Refusal(`The tag is ${tag}, but package.json asks for v${version}. Make the tag with npm version.`);
  }
  const chart = parse(read(CHART));
  const copies = {
    "package-lock.json's version": JSON.parse(read('package-lock.json')).version,
    "Chart.yaml's version": chart.version,
    "Chart.yaml's appVersion": chart.appVersion,
  };
  for (const [name, copy] of Object.entries(copies)) {
    if (copy !== version) {
      throw new Refusal(`${name} is ${copy}, but package.json's is ${version}. Change them with npm version.`);
    }
  }
}

/** The image is built on the chart's Redis, so that both modes and the backups run one version. */
function redisImage() {
  const image = JSON.parse(read(SHARED)).defaultRedisImage;
  if (!/:\d+\.\d+\.\d+/.test(image)) throw new Refusal(`The chart's default Redis is ${image}. Name an exact version.`);
  return image;
}

/** Neither a pre-release nor a fix to an older line becomes `latest`. */
function channelOf(version) {
  if (version.includes('-')) return 'next';
  const tags = execFileSync('git', ['tag', '--list'], { encoding: 'utf8' }).match(/^v\d+\.\d+\.\d+$/gm) ?? [];
  const isLater = (tag) => tag.localeCompare(`v${version}`, 'en', { numeric: true }) > 0;
  return tags.some(isLater) ? 'backport' : 'latest';
}

function stamp(tag, repository) {
  const manifest = JSON.parse(read('package.json'));
  const { version } = manifest;
  checkVersions(tag, version);
  if (!/^[\w-]+\/[\w.-]+$/.test(repository)) throw new Refusal(`"${repository}" is not of the form OWNER/REPOSITORY.`);

  // A registry takes only lower case, while npm compares the repository's URL with the provenance letter by letter.
  const source = `https://github.com/${repository}`;
  const image = `ghcr.io/${repository.toLowerCase()}`;
  const channel = channelOf(version);
  const names = {
    version,
    channel,
    source,
    image,
    'image-tags': [version, ...(channel === 'latest' ? ['latest'] : [])].map((each) => `${image}:${each}`).join(),
    'redis-image': redisImage(),
    charts: `ghcr.io/${repository.toLowerCase().split('/')[0]}/charts`,
  };

  manifest.repository = { type: 'git', url: `git+${source}.git` };
  manifest.config.image = `${image}:${version}`;
  const files = {
    'package.json': `${JSON.stringify(manifest, null, 2)}\n`,
    [VALUES]: withKeys(VALUES, { image: manifest.config.image }),
    // Helm makes the first source an annotation, by which GitHub ties the chart to the repository.
    [CHART]: `${read(CHART).replace(/^sources: .*\n/m, '')}sources: [${source}]\n`,
  };
  for (const [file, text] of Object.entries(files)) writeFileSync(file, text);
  return names;
}

try {
  const [name, ...args] = process.argv.slice(2);
  const command = { version: copyVersion, stamp }[name];
  if (!command || args.length < command.length) throw new Refusal(USAGE);
  // This is the format of $GITHUB_OUTPUT.
  for (const [key, value] of Object.entries(command(...args))) console.log(`${key}=${value}`);
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const root = join(import.meta.dirname, '../..');
const pagesIn = (folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name));
const pages = ['README.md', 'SECURITY.md', ...pagesIn('docs'), ...pagesIn('examples')].filter((name) =>
  name.endsWith('.md'),
);

const proseOf = (page) => readFileSync(join(root, page), 'utf8').replace(/^```[^]*?^```/gm, '');

/** As GitHub makes them of the headings. */
function anchorsOf(page) {
  const headings = [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, text]) => text.toLowerCase());
  return headings.map((text) => text.replace(/[^\w -]/g, '').replaceAll(' ', '-'));
}

function linksOf(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => {
    return { page, target: path ? join(dirname(page), path) : page, anchor };
  });
}

test('every link leads to a file, and to a heading in it', () => {
  const leads = ({ target, anchor }) =>
    existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
  expect(pages.flatMap(linksOf).filter((link) => !leads(link))).toEqual([]);
});

test('the README leads to every page of the manual', () => {
  const listed = linksOf('README.md').map(({ target }) => target);
  expect(pages.filter((page) => page.startsWith('docs/') && !listed.includes(page))).toEqual([]);
});

test('every path that the page on developing names exists', () => {
  const paths = [...proseOf('docs/developing.md').matchAll(/`([\w-]+(?:\/[\w.-]+)+)`/g)].map(([, path]) => path);
  const exists = (path) => ['.', 'src'].some((folder) => existsSync(join(root, folder, path)));
  expect(paths.length).toBeGreaterThan(20);
  expect(paths.filter((path) => !exists(path))).toEqual([]);
});

// Debian's Python, Ruby, PHP and Perl with their Redis libraries, unpacked into the cache and never installed.
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fetchProgram } from '../../src/tools/lab/programs.ts';

const PACKAGE = {
  name: 'redis-libraries',
  debian: ['python3-celery', 'python3-rq', 'python3-redis', 'ruby-sidekiq', 'php-cli', 'php-predis', 'libredis-perl'],
  standalone: true,
};

/** The interpreters' paths, and the variables that make each find its own library. */
export async function findRuntimes() {
  const bin = dirname(await fetchProgram(PACKAGE, 'python3'));
  const root = join(bin, '../root');
  /** The folders that match a path, each of whose parts is a name or a pattern. */
  const find = (...parts) =>
    parts.reduce(
      (folders, part) =>
        folders.flatMap((folder) =>
          readdirSync(folder)
            .filter((name) => (typeof part === 'string' ? name === part : part.test(name)))
            .map((name) => join(folder, name)),
        ),
      [join(root, 'usr')],
    );
  const [arch, version] = [/-linux-/, /^\d/];
  const path = (...lists) => lists.flat().join(':');
  return {
    python: join(bin, 'python3'),
    ruby: join(bin, 'ruby'),
    php: join(bin, 'php.default'),
    perl: join(bin, 'perl'),
    usr: join(root, 'usr'),
    env: {
      PYTHONPYCACHEPREFIX: join(root, 'python-cache'),
      PYTHONHOME: join(root, 'usr'),
      RUBYLIB: path(
        find('lib', 'ruby', 'vendor_ruby'),
        find('lib', arch, 'ruby', 'vendor_ruby', version),
        find('lib', 'ruby', version),
        find('lib', arch, 'ruby', version),
      ),
      GEM_PATH: path(
        find('share', 'rubygems-integration', /./),
        find('lib', arch, 'rubygems-integration', version),
        find('lib', 'ruby', 'gems', version),
      ),
      PERL5LIB: path(
        find('share', 'perl5'),
        find('lib', arch, 'perl5', version),
        find('lib', arch, 'perl', version),
        find('share', 'perl', version),
      ),
    },
  };
}

import { sections } from '../../src/config/schema.ts';
import type { Setting } from '../../src/config/setting.ts';

function row(setting: Setting): string {
  const code = (text: string): string => `\`${text.replaceAll('|', '\\|')}\``;
  const flag = setting.kind.name === 'boolean' ? `--[no-]${setting.flag}` : `--${setting.flag} <${setting.kind.name}>`;
  const fallback = setting.derived ?? (setting.default ? code(setting.default) : 'none');
  const cells = [
    code(setting.key),
    setting.secret ? 'none' : code(flag),
    code(setting.variable),
    fallback,
    setting.live ? 'yes' : 'no',
  ];
  return `| ${cells.join(' | ')} | ${setting.help} |`;
}

/** The tables of docs/settings.md. */
export function settingsReference(): string {
  const head = ['| Key | Flag | Variable | Default | Reloads | Meaning |', '|---|---|---|---|---|---|'];
  return Object.entries(sections)
    .map(([heading, table]) => [`### ${heading}`, '', ...head, ...Object.values(table).map(row)].join('\n'))
    .join('\n\n');
}

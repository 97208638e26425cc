import { Document } from 'yaml';
import { defaultOf, isSection, values } from './values.ts';

const HEAD = `# Written by: node scripts/generate-docs.js
# docs/values.md has examples. An empty value or 0 stands for the default.
`;

function comment(text, indent) {
  const lines = text?.match(new RegExp(`\\S.{0,${116 - indent.length}}(?=\\s|$)`, 'g')) ?? [];
  return lines.map((line) => `${indent}# ${line}`);
}

function linesOf(section, indent = '') {
  return Object.entries(section.properties).flatMap(([name, field]) => {
    const head = [...(indent || !field.description ? [] : ['']), ...comment(field.description, indent)];
    if (isSection(name, field)) return [...head, `${indent}${name}:`, ...linesOf(field, `${indent}  `)];
    // The chart must be able to tell whether this was set.
    if (name === 'enabled' && !indent) return [...head, '# enabled: true'];
    const value = new Document(defaultOf(field), { flow: true }).toString({ lineWidth: 0, singleQuote: true });
    return [...head, `${indent}${name}: ${value.trim()}`];
  });
}

export function valuesYaml() {
  return `${HEAD}${linesOf(values).join('\n')}\n`;
}

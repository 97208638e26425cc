import { schemaOf } from '../../src/config/kinds.ts';
import { allSettings } from '../../src/config/schema.ts';
import type { JsonSchema, Setting } from '../../src/config/setting.ts';

function sectionOf(settings: readonly Setting[], prefix: string): JsonSchema {
  const inside = settings.filter(({ key }) => key.startsWith(prefix));
  const properties: Record<string, JsonSchema> = {};
  for (const setting of inside) {
    const [name = '', ...deeper] = setting.key.slice(prefix.length).split('.');
    properties[name] ??= deeper.length > 0 ? sectionOf(inside, `${prefix}${name}.`) : schemaOf(setting);
  }
  return { type: ['object', 'null'], additionalProperties: false, properties };
}

/** The content of docs/config.schema.json. The schema has the usual spelling of each key; the loader takes others too. */
export function configSchema(): JsonSchema {
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'redis-autopilot settings',
    ...sectionOf(allSettings, ''),
    patternProperties: { '^(x-|\\$schema$|<<$)': {} },
  };
}

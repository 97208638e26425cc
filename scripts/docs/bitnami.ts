// Puts the chart's table of Bitnami's values into the chart's schema, and into docs/bitnami.md.
import { parse } from 'yaml';

/** The path of the table, from the repository's root. */
export const BITNAMI_KEYS = 'charts/redis-autopilot/bitnami-keys.yaml';

/**
 * Gives a copy of the values' JSON schema that lets Bitnami's keys through. Helm checks the schema first, and only a
 * template can say what to use instead.
 */
export function admitBitnamiKeys(valuesSchema, table) {
  const schema = JSON.parse(JSON.stringify(valuesSchema));
  const keys = parse(table).flatMap((row) => row.keys);
  for (const key of keys.filter((each) => !each.startsWith('global.'))) admit(schema, key.split('.'), key);
  return schema;
}

const REFUSED = { deprecated: true, description: "A value of Bitnami's chart, which is refused with advice." };

function admit(schema, [name, ...rest], key) {
  if (schema.type === 'string') {
    // An image is one string here, and a map of its parts there.
    Object.assign(schema, {
      type: ['string', 'object'],
      properties: {},
      additionalProperties: false,
      minProperties: 1,
    });
  }
  const own = schema.properties[name];
  if (own === undefined || own === REFUSED) schema.properties[name] = REFUSED;
  else if (rest.length > 0) admit(own, rest, key);
  else throw new Error(`The chart has the value ${key} itself. Remove it from ${BITNAMI_KEYS}.`);
}

/** Gives the page with its table of Bitnami's values written anew. */
export function withBitnamiTable(page, table) {
  const head = "| Bitnami's value | Here |\n|---|---|\n";
  const rows = parse(table)
    .filter(({ rare }) => !rare)
    .map(({ keys, advice }) => `| ${keys.map((key) => `\`${key}\``).join(', ')} | ${advice} |\n`);
  const [before, after] = page.split(head);
  return before + head + rows.join('') + after.replace(/^(\|.*\n)*/, '');
}

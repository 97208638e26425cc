import { values } from './values.ts';

/** The others are for the API server, or are in values.yaml. */
const KEPT = ['type', 'enum', 'pattern', 'minLength', 'minimum', 'maximum', 'anyOf'];

function schemaOf(field, isItem = false) {
  const schema = Object.fromEntries(Object.entries(field).filter(([key]) => KEPT.includes(key)));
  if (field.items) schema.items = schemaOf(field.items, true);
  if (field.properties) {
    const properties = Object.entries(field.properties).map(([name, each]) => [name, schemaOf(each)]);
    Object.assign(schema, { additionalProperties: false, properties: Object.fromEntries(properties) });
    // Outside of lists and maps, every key has a default.
    if (isItem) schema.required = field.required;
    // Helm drops a null only where it replaces a default.
    for (const [name, each] of isItem ? properties : []) {
      if (!field.required?.includes(name)) each.type = [each.type, 'null'];
    }
  } else if (field.additionalProperties?.type) {
    schema.additionalProperties = schemaOf(field.additionalProperties, true);
  }
  if (isItem || field.default !== undefined) return schema;
  if (schema.pattern) schema.pattern = `^$|${schema.pattern}`;
  if (schema.enum) schema.enum = ['', ...schema.enum];
  if (schema.minimum) schema.minimum = 0;
  return schema;
}

/** Refuses what is unknown or mistyped, and takes the empty values of values.yaml. */
export function valuesSchema() {
  const schema = schemaOf(values);
  // A parent chart's globals arrive here too, whatever they are.
  schema.properties.global = { type: 'object' };
  return { $schema: values.$schema, ...schema };
}

// What the chart's templates read from its folder `files`.
import { parse } from 'yaml';
import { PASSWORD_RULE, USER_NAME } from '../../src/config/sections/users.ts';
import { READ_BY_PROXY } from '../../src/operator/render/files.ts';
import { API_ACCESS, EXPORTER, EXPORTER_USER, SIDECAR } from '../../src/operator/render/fixed-parts.ts';
import { DEFAULT_REDIS_IMAGE, REGISTRY_PATTERN } from '../../src/operator/resource/images.ts';
import { copiesIn } from '../../src/operator/resource/places.ts';
import { defaultOf, isSection, values } from './values.ts';

/**
 * The chart must see whether `enabled` is set, a release rewrites `image`, `global` may be a parent's, and a budget
 * whose `enabled` is null is off.
 */
const NOT_FILLED_IN = ['enabled', 'image', 'global', 'podDisruptionBudget'];

/** Maps and lists are left out, since a user may have set one to null on purpose. */
function plainDefaultsOf(section) {
  const defaults = Object.entries(section.properties).flatMap(([name, field]) => {
    if (section === values && NOT_FILLED_IN.includes(name)) return [];
    if (isSection(name, field)) return [[name, plainDefaultsOf(field)]];
    return typeof defaultOf(field) === 'object' ? [] : [[name, defaultOf(field)]];
  });
  return Object.fromEntries(defaults);
}

export function sharedWithOperator() {
  return {
    defaults: plainDefaultsOf(values),
    copies: copiesIn(values),
    defaultRedisImage: DEFAULT_REDIS_IMAGE,
    registry: REGISTRY_PATTERN,
    readByProxy: `(?i)${READ_BY_PROXY.source}`,
    users: {
      name: USER_NAME.source,
      reserved: ['default', EXPORTER_USER],
      passwordRule: `(?i)${PASSWORD_RULE.source}`,
    },
    sidecar: SIDECAR,
    exporter: EXPORTER,
    apiAccess: API_ACCESS,
  };
}

/** Confines each rule to one group, so that the rules of several releases do not all fire for each. */
export function alertsOfOneGroup(rulesFile) {
  const matchers = 'namespace="<namespace>", group="<group>"';
  const confine = (_, metric, own) => `${metric}{${matchers}${own ? `, ${own}` : ''}}`;
  return parse(rulesFile)
    .groups.flatMap(({ rules }) => rules)
    .map((rule) => ({ ...rule, expr: rule.expr.replace(/\b(redis_autopilot_\w+)(?:\{(.*?)\})?/g, confine) }));
}

/** The kinds of value that settings take. Each kind accepts the common ways to write it. */
import { isIP } from 'node:net';
import { resolve } from 'node:path';
import { BadValue, type JsonSchema, type ValueKind, type Setting } from './setting.ts';

/** The schema of text allows numbers and booleans too, because the loader reads every YAML scalar as text. */
const TEXT: JsonSchema = { anyOf: [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }] };

/** A setting's JSON Schema. Besides its kind's values, it allows an empty value and a `${VAR}`. */
export function schemaOf({ kind, help, derived, default: fallback }: Setting): JsonSchema {
  const usual = derived ?? fallback;
  return {
    description: usual ? `${help} Default: ${usual}.` : help,
    anyOf: [kind.schema ?? TEXT, { type: 'string', pattern: '^$|\\$\\{' }, { type: 'null' }],
  };
}

/** A kind written as one piece of text. `read` gives undefined for text that does not fit. */
export function scalar<T>(
  name: string,
  expected: string,
  read: (text: string) => T | undefined,
  schema?: JsonSchema,
): ValueKind<T> {
  return {
    name,
    schema,
    parse(raw, expand) {
      const value = typeof raw === 'string' ? read(expand(raw).trim()) : undefined;
      if (value === undefined) throw new BadValue(expected);
      return value;
    },
  };
}

export function matching(name: string, pattern: RegExp, expected: string): ValueKind<string> {
  return scalar(name, expected, (text) => (pattern.test(text) ? text : undefined));
}

export const dnsLabel = matching(
  'name',
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  'a DNS label: up to 63 lower-case letters, digits and inner hyphens',
);

export const path = scalar('path', 'a path', (text) => (text && !text.includes('\0') ? resolve(text) : undefined));

/** A password is not trimmed, since spaces may be part of it. */
export const password: ValueKind<string | undefined> = {
  name: 'text',
  parse(raw, expand) {
    if (typeof raw !== 'string') throw new BadValue('text; put it in quotes');
    return expand(raw) || undefined;
  },
};

function readBoolean(text: string): boolean | undefined {
  if (/^(true|yes|y|on|1)$/i.test(text)) return true;
  return /^(false|no|n|off|0)$/i.test(text) ? false : undefined;
}

export const boolean = scalar('boolean', 'true or false', readBoolean, {
  anyOf: [{ type: 'boolean' }, { enum: ['true', 'false', 'yes', 'no', 'on', 'off', 1, 0] }],
});

export function integer(min: number, max: number, name = 'number'): ValueKind<number> {
  const read = (text: string): number | undefined => {
    const value = /^\+?\d+(\.0)?$/.test(text) ? Number(text) : NaN;
    return value >= min && value <= max ? value : undefined;
  };
  return scalar(name, `a whole number from ${min} to ${max}`, read, {
    anyOf: [
      { type: 'integer', minimum: min, maximum: max },
      { type: 'string', pattern: '^\\d+$' },
    ],
  });
}

export function oneOf<const T extends string>(...choices: T[]): ValueKind<T> {
  const read = (text: string): T | undefined => choices.find((choice) => choice === text.toLowerCase());
  return scalar(choices.join('|'), `one of ${choices.join(', ')}`, read, { enum: choices });
}

const UNITS = [
  { symbol: 'd', ms: 86_400_000, spelling: /^(d|days?)$/ },
  { symbol: 'h', ms: 3_600_000, spelling: /^(h|hrs?|hours?)$/ },
  { symbol: 'm', ms: 60_000, spelling: /^(m|mins?|minutes?)$/ },
  { symbol: 's', ms: 1000, spelling: /^(s|secs?|seconds?)$/ },
  { symbol: 'ms', ms: 1, spelling: /^(ms|msecs?|milliseconds?)$/ },
];

/** The longest duration of a setting. Node's timers overflow a little above 24 days. */
export const LONGEST_MS = 24 * 86_400_000;

export function formatDuration(durationMs: number): string {
  const unit = UNITS.find(({ ms }) => durationMs >= ms && durationMs % ms === 0);
  return unit ? `${durationMs / unit.ms}${unit.symbol}` : `${durationMs}ms`;
}

function parseDuration(text: string): number {
  const compact = text.toLowerCase().replace(/(?<![\d\s])\s+|\s+(?=[a-z])/g, '');
  if (text.length > 100 || !/^(\d+(\.\d+)?[a-z]+)+$/.test(compact)) return NaN;
  let totalMs = 0;
  for (const [, amount, word = ''] of compact.matchAll(/([\d.]+)([a-z]+)/g)) {
    totalMs += Number(amount) * (UNITS.find(({ spelling }) => spelling.test(word))?.ms ?? NaN);
  }
  return Math.round(totalMs);
}

export function duration(minMs = 1, maxMs = LONGEST_MS): ValueKind<number> {
  const expected = `a duration from ${formatDuration(minMs)} to ${formatDuration(maxMs)}, such as 500ms, 2s or 1m30s`;
  const read = (text: string): number | undefined => {
    if (/^\d{1,12}(\.\d{1,6})?$/.test(text)) {
      throw new BadValue(`a unit, since a bare number is ambiguous: write ${text}s or ${text}ms`);
    }
    const valueMs = parseDuration(text.slice(0, 101));
    return valueMs >= minMs && valueMs <= maxMs ? valueMs : undefined;
  };
  return scalar('duration', expected, read, { type: 'string', pattern: '^(\\d+(\\.\\d+)? *[A-Za-z]+ *)+$' });
}

/** Redis's and Kubernetes's units alike: `m` counts in thousands, and `mb`, `Mi` and `MiB` in 1024s. */
function readSize(text: string): number | undefined {
  const [, amount, prefix, binary] = /^(\d{1,16}(?:\.\d{1,6})?) ?(?:([kmgt])(b|ib?)?|b)?$/i.exec(text) ?? [];
  const power = prefix ? 'kmgt'.indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.floor(Number(amount) * (binary ? 1024 : 1000) ** power);
  return bytes >= 2 ** 20 && Number.isSafeInteger(bytes) ? bytes : undefined;
}

export const size = scalar('size', 'a size of 1Mi or more, such as 512Mi, 2gb or a number of bytes', readSize);

function isHost(text: string): boolean {
  return isIP(text) !== 0 || /^\w[\w.-]{0,253}$/.test(text);
}

/** The brackets around an IPv6 address are removed. */
export const host = scalar('host', 'a host name or an IP address, without a port', (text) => {
  const bare = text.replace(/^\[(.*)\]$/, '$1');
  return isHost(bare) ? bare : undefined;
});

export const hostAndPort = scalar('host[:port]', 'host or host:port, with an IPv6 address in brackets', (text) => {
  const [, name = text, port = '1'] = /^\[(.*)\](?::(\d+))?$/.exec(text) ?? /^([^:]*):(\d+)$/.exec(text) ?? [];
  return isHost(name) && Number(port) >= 1 && Number(port) <= 65535 ? text : undefined;
});

/** A list, or text with commas or spaces between the items. */
export function listOf<T>(item: ValueKind<T>): ValueKind<readonly T[]> {
  return {
    name: `${item.name},...`,
    schema: { anyOf: [{ type: 'string' }, { type: 'array', items: item.schema ?? TEXT }] },
    parse: (raw, expand) =>
      [raw]
        .flat()
        .flatMap((part: unknown): unknown[] => (typeof part === 'string' ? expand(part).split(/[\s,]+/) : [part]))
        .filter((part) => part !== '')
        .map((part) => item.parse(part, (text) => text)),
  };
}

/** The words of a line in redis.conf, as Redis splits and quotes them. */

const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' };

/** Plain text, then at most one quoted part, then a space or the end. */
const WORD = /[ \t]*(?=[^ \t])([^ \t"']*)(?:"((?:[^"\\]|\\.)*)"|'((?:\\'|\\(?!')|[^'\\])*)')?(?=[ \t]|$)/sy;

function unescape(quoted: string): string {
  // \xHH is a byte, not a character, so the work is done on bytes.
  const bytes = Buffer.from(quoted)
    .toString('latin1')
    .replace(/\\x([0-9a-fA-F]{2})|\\(.)/gs, (_match, hex: string | undefined, char: string) =>
      hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[char] ?? char),
    );
  return Buffer.from(bytes, 'latin1').toString();
}

/** Splits a trimmed line into words. Null if the quotes do not balance. */
export function splitWords(line: string): string[] | null {
  const words: string[] = [];
  for (WORD.lastIndex = 0; WORD.lastIndex < line.length;) {
    const match = WORD.exec(line);
    if (!match) return null;
    const [, plain = '', double = '', single = ''] = match;
    words.push(plain + unescape(double) + single.replaceAll("\\'", "'"));
  }
  return words;
}

/** Quotes any text so that Redis reads it as one word. */
export function quoteWord(text: string): string {
  if (/^[\w./:@*+-]+$/.test(text)) return text;
  const escaped = Buffer.from(text)
    .toString('latin1')
    .replace(/[^ -~]|["\\]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`);
  return `"${escaped}"`;
}

import { parseReply, plain } from '../../sentinel/wire.ts';

const READONLY = "-READONLY You can't write against a read only replica.\r\n";
const bulk = (text) => `$${text.length}\r\n${text}\r\n`;

/** Each of these has a number of its own as its first argument, which comes back in its reply. */
export const WRITES = ['SET', 'BLPOP', 'NEVER-HEARD-OF'];

/** One connection to a model of Redis. `ran` gets the number of each command that may not run twice. */
export class ModelConnection {
  input = '';
  output = '';
  /** How many more requests are taken before writes are refused. */
  writableFor = Infinity;
  private db = '0';
  private protocol = '2';
  private replyMode = 'ON';
  private transaction = null;
  private readonly channels = new Set();

  constructor(private readonly ran) {}

  /** Runs one request, if a whole one has come. */
  step() {
    const parsed = parseReply(this.input);
    if (!parsed) return false;
    this.input = this.input.slice(parsed.end);
    const wasSkipping = this.replyMode === 'SKIP';
    if (wasSkipping) this.replyMode = 'ON';
    const words = plain(parsed.reply).map((word, at) => (at === 0 ? word.toUpperCase() : word));
    const reply = this.take(words);
    const isShown = this.replyMode === 'ON' && (!wasSkipping || words[0] === 'CLIENT');
    if (isShown || words[0] === 'SUBSCRIBE') this.output += reply;
    this.writableFor--;
    return true;
  }

  private take(words) {
    const { transaction } = this;
    const [name] = words;
    const isRefused = (each) => this.writableFor <= 0 && WRITES.includes(each);
    if (isRefused(name) || (name === 'GET' && words.length === 1)) {
      if (transaction) transaction.isAborted = true;
      return name === 'GET' ? '-ERR wrong number of arguments\r\n' : READONLY;
    }
    if (!transaction) return this.run(words);
    if (name === 'MULTI') return '-ERR MULTI calls can not be nested\r\n';
    if (name !== 'EXEC' && name !== 'DISCARD') return (transaction.queued.push(words), '+QUEUED\r\n');
    this.transaction = null;
    if (name === 'DISCARD') return '+OK\r\n';
    if (transaction.isAborted) return '-EXECABORT Transaction discarded because of previous errors.\r\n';
    if (transaction.queued.some(([each]) => isRefused(each))) {
      return `-EXECABORT Transaction discarded because of: ${READONLY.slice(1)}`;
    }
    return `*${transaction.queued.length}\r\n${transaction.queued.map((each) => this.run(each)).join('')}`;
  }

  private run([name, first, ...rest]) {
    if (name === 'EXEC' || name === 'DISCARD') return `-ERR ${name} without MULTI\r\n`;
    if (name === 'SUBSCRIBE') {
      const confirm = (channel) => `>3\r\n${bulk('subscribe')}${bulk(channel)}:${this.channels.add(channel).size}\r\n`;
      return [first, ...rest].map(confirm).join('');
    }
    if (name === 'MULTI') this.transaction = { queued: [], isAborted: false };
    else if (name === 'SELECT') this.db = first;
    else if (name === 'HELLO') this.protocol = first;
    else if (name === 'CLIENT') this.replyMode = this.replyMode === 'OFF' && rest[0] === 'SKIP' ? 'OFF' : rest[0];
    else {
      if (name !== 'GET') this.ran.push(Number(first));
      const what = WRITES.includes(name) ? 'wrote' : 'answered';
      return bulk(`${what} #${first} in ${this.db} as ${this.protocol} ${rest.join()}`);
    }
    return '+OK\r\n';
  }
}

/** SENTINEL CONFIG: the agent's settings under a Sentinel's names. */
import { isIP } from 'node:net';
import type { MemberStatus } from '../../core/model/status.ts';
import type { Settings } from '../../config/schema.ts';
import { matchesGlob, MAX_PATTERN_BYTES } from './glob.ts';
import { CONFIG_SET_REFUSAL } from './refusals.ts';
import { error, map, type SentinelReply } from './reply.ts';

const LOG_LEVELS = { debug: 'debug', info: 'notice', warn: 'warning', error: 'warning', silent: 'nothing' };

export function config(
  [action = '', ...patterns]: readonly string[],
  status: MemberStatus,
  settings: Settings,
): SentinelReply {
  if (/^set$/i.test(action)) return CONFIG_SET_REFUSAL;
  if (!/^get$/i.test(action)) return error('ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] is supported.');
  if (patterns.join('').length > MAX_PATTERN_BYTES)
    return error(`ERR the patterns may have ${MAX_PATTERN_BYTES} bytes in all`);

  const hostnames = status.members.some(({ host }) => isIP(host) === 0) ? 'yes' : 'no';
  const values = Object.entries({
    'resolve-hostnames': hostnames,
    'announce-hostnames': hostnames,
    'announce-ip': status.members.find(({ name }) => name === status.name)?.host ?? '',
    'announce-port': String(settings.sentinelPort),
    // A Sentinel logs in to other Sentinels with these two. They are empty because an agent never does that.
    'sentinel-user': '',
    'sentinel-pass': '',
    loglevel: LOG_LEVELS[settings.logLevel],
  });
  const asked = patterns.flatMap((pattern) => values.filter(([name]) => matchesGlob(pattern.toLowerCase(), name)));
  return map(Object.fromEntries(asked));
}

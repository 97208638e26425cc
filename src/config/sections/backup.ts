import { fileURLToPath } from 'node:url';
import { boolean, dnsLabel, duration, integer, matching, scalar } from '../kinds.ts';
import { setting, type Values } from '../setting.ts';
import { parseTime } from '../time.ts';

const TEN_YEARS_MS = 3650 * 86_400_000;

export type BackupLocation =
  | { readonly kind: 'file'; readonly dir: string }
  | { readonly kind: 's3'; readonly bucket: string; readonly prefix: string };

/** An S3 prefix is not URL-decoded, as on the AWS command line. The prefix ends in a slash unless it is empty. */
export function parseLocation(url: string): BackupLocation | undefined {
  const [, bucket, path = ''] = /^s3:\/\/([\w.-]{1,255})(?:\/([^?#\p{Cc}]{0,700}))?$/iu.exec(url) ?? [];
  if (bucket) {
    const folders = path.split('/').filter(Boolean);
    if (folders.some((folder) => /^\.\.?$/.test(folder))) return undefined;
    return { kind: 's3', bucket, prefix: folders.map((folder) => `${folder}/`).join('') };
  }
  try {
    return /^file:\/\/\/[^?#]+$/i.test(url) ? { kind: 'file', dir: fileURLToPath(url) } : undefined;
  } catch {
    return undefined;
  }
}

const url = scalar('url', 'file:///dir or s3://bucket/prefix', (text) => (parseLocation(text) ? text : undefined));
const endpoint = matching('url', /^https?:\/\/[^\s@?#]+$/i, 'an http:// or https:// address');
const schedule = scalar('cron', 'a cron expression such as "0 * * * *" or @daily, or off', (text) => {
  if (/^(off|false|no)$/i.test(text)) return 'off';
  return /^(@[a-z]+|[\w*/,#?+-]+(\s+[\w*/,#?+-]+){4,5})$/i.test(text) ? text : undefined;
});

const time = scalar('time', 'a time with its zone, such as 2026-03-01T14:05:00Z', (text) => {
  try {
    return Number.isFinite(parseTime(text, Infinity)) ? text : undefined;
  } catch {
    return undefined;
  }
});

/** Any one of these settings names a restore source. They are live, so that a reload can fix a group that waits for it. */
const restoreSource = {
  restoreUrl: setting(
    'restoreUrl',
    url,
    'Where an empty group with no backup of its own finds a backup to start from.',
    {
      derived: 'backupUrl',
      live: true,
    },
  ),
  restoreEndpoint: setting('restoreEndpoint', endpoint, 'Address of the S3-compatible server of restoreUrl.', {
    derived: 'backupEndpoint',
    live: true,
  }),
  restoreGroup: setting('restoreGroup', dnsLabel, 'The group whose backup an empty group starts from.', {
    derived: 'its own name',
    live: true,
  }),
  restoreFrom: setting(
    'restoreFrom',
    matching('id', /^[\w-]{1,100}$/, "a backup's id"),
    'The id of the backup to start from.',
    {
      derived: 'the newest',
      live: true,
    },
  ),
  restoreAt: setting('restoreAt', time, 'The point in time to start from.', { derived: 'the latest', live: true }),
};

export type RestoreSource = Values<typeof restoreSource>;

export function hasRestoreSource(settings: RestoreSource): boolean {
  return Object.keys(restoreSource).some((field) => Reflect.get(settings, field) !== undefined);
}

export const backupSettings = {
  backupUrl: setting('backupUrl', url, 'Where backups go: file:///dir or s3://bucket/prefix. It turns them on.'),
  backupEndpoint: setting('backupEndpoint', endpoint, 'Address of an S3-compatible server.', {
    derived: 'AWS_ENDPOINT_URL, else AWS',
  }),
  backupSchedule: setting('backupSchedule', schedule, 'When to take snapshots: cron in UTC, or off.', {
    default: '0 * * * *',
  }),
  backupKeep: setting('backupKeep', integer(1, 100_000), 'How many snapshots to keep at most.', { default: '48' }),
  backupMaxAgeMs: setting(
    'backupMaxAge',
    duration(1000, TEN_YEARS_MS),
    'Older snapshots are deleted, but never the newest.',
    { default: '30d' },
  ),
  backupContinuous: setting(
    'backupContinuous',
    boolean,
    'Also back up every write. It needs Redis 7 or later with appendonly yes.',
    { default: 'false' },
  ),
  backupIntervalMs: setting(
    'backupInterval',
    duration(500, 3_600_000),
    'How often continuous backup uploads. Longer makes fewer requests, and puts more writes at risk.',
    { default: '500ms' },
  ),
  backupWindowMs: setting('backupWindow', duration(1000, TEN_YEARS_MS), 'How far back continuous backup reaches.', {
    default: '1d',
  }),
  ...restoreSource,
  restoreFallback: setting(
    'restoreFallback',
    boolean,
    'If the newest backup is damaged, an empty group starts from the newest intact data instead of waiting.',
    { default: 'false' },
  ),
};

/** Labels and annotations of a member's pod, by which the operator and `chaos` learn of it. */

export const GROUP_LABEL = 'redis-autopilot/group';
export const SERVER_ANNOTATION = 'redis-autopilot/server';
export const LAST_BACKUP_ANNOTATION = 'redis-autopilot/last-backup';

/** Labels and annotations of a member's pod, from which the operator and `chaos` learn about the member. */

export const GROUP_LABEL = 'redis-autopilot/group';
export const SERVER_ANNOTATION = 'redis-autopilot/server';
export const LAST_BACKUP_ANNOTATION = 'redis-autopilot/last-backup';

/** Labels and annotations of a member's pod, from which the operator and `chaos` learn about the member. */

export const GROUP_LABEL = 'redis-autopilot/group';
/** `primary`, `replica` or `parked`. */
export const ROLE_LABEL = 'redis-autopilot/role';
export const READABLE_LABEL = 'redis-autopilot/readable';
/** The agent's version. Those that know neither ACL users nor routing by label write only the next one. */
export const AGENT_ANNOTATION = 'redis-autopilot/agent';
export const SERVER_ANNOTATION = 'redis-autopilot/server';
export const LAST_BACKUP_ANNOTATION = 'redis-autopilot/last-backup';
/** Whole seconds, rounded down to a few steps. Only a replica that is linked to the primary has it. */
export const LAG_ANNOTATION = 'redis-autopilot/lag-seconds';
/** The reason and the remedy of the trouble `unpublished`, for as long as the member reports it. */
export const UNPUBLISHED_ANNOTATION = 'redis-autopilot/unpublished';
/** When the agent last saw the Redis password change. Missing until it has. */
export const PASSWORD_CHANGE_ANNOTATION = 'redis-autopilot/password-changed';

/** The settings of Redis's process: its memory, its modules, and who restarts it. */
import { boolean, integer, path, size } from '../kinds.ts';
import { setting } from '../setting.ts';

export const redisSettings = {
  memoryLimitBytes: setting('memoryLimit', size, "The memory that Redis's container may use.", {
    derived: "the control group's, in entrypoint mode",
  }),
  maxmemoryPercent: setting(
    'maxmemoryPercent',
    integer(0, 95),
    'The default for maxmemory, as a percentage of the memory limit; 0 turns it off.',
    { default: '0' },
  ),
  imageModules: setting('imageModules', boolean, 'Load the modules that come with the Redis image.', {
    default: 'true',
  }),
  restartFile: setting('restartFile', path, 'File by which a sidecar asks a liveness probe to restart a hung Redis.'),
};

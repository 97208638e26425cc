import { boolean, host, integer, matching, password, path } from '../kinds.ts';
import { setting } from '../setting.ts';

const masterName = matching('name', /^[\w.:@/-]{1,128}$/, 'up to 128 letters, digits and any of . _ - : @ /');

export const sentinelSettings = {
  sentinelMasterName: setting('sentinelMasterName', masterName, 'Name by which Sentinel clients ask for the primary.', {
    derived: 'the group',
  }),
  sentinelDomain: setting('sentinelDomain', host, 'Name the other agents to Sentinel clients as MEMBER.DOMAIN.', {
    derived: 'their addresses',
  }),
  sentinelPassword: setting('sentinelPassword', password, 'Password of the Sentinel port.', {
    secret: true,
    derived: 'the Redis password',
  }),
  sentinelPasswordFile: setting('sentinelPasswordFile', path, "File that holds the Sentinel port's password."),
  sentinelRequireAuth: setting('sentinelRequireAuth', boolean, 'Require the password from every Sentinel client.', {
    default: 'false',
  }),
  sentinelMaxClients: setting('sentinelMaxClients', integer(1, 100_000), 'Limit on connections to the Sentinel port.', {
    default: '4096',
  }),
};

import { boolean, duration, host, password, path, scalar } from '../kinds.ts';
import { setting } from '../setting.ts';

/** The name may have no colon, so that it cannot clash with the ACL users that the agent makes for the roster. */
const userName = scalar('name', 'up to 64 letters, digits, dots, underscores and hyphens, and not "default"', (text) =>
  /^[\w.-]{1,64}$/.test(text) && text !== 'default' ? text : undefined,
);

export const securitySettings = {
  tlsDir: setting('tlsDir', path, 'Folder with tls.crt, tls.key and ca.crt. It turns TLS on.'),
  tlsCertFile: setting('tlsCertFile', path, "This member's certificate. It turns TLS on.", {
    derived: 'tls.crt in tlsDir',
  }),
  tlsKeyFile: setting('tlsKeyFile', path, "The certificate's private key.", { derived: 'tls.key in tlsDir' }),
  tlsCaFile: setting('tlsCaFile', path, 'The authorities that sign the certificates of members and clients.', {
    derived: 'ca.crt in tlsDir',
  }),
  tlsAuthClients: setting('tlsAuthClients', boolean, 'Mutual TLS: clients and members must show a certificate.', {
    default: 'false',
  }),
  tlsServerName: setting('tlsServerName', host, "A name that every member's certificate must have.", {
    derived: 'any name',
  }),
  redisUser: setting('redisUser', userName, "The agent's own ACL user. Its password is the group's secret.", {
    derived: 'the default user',
  }),
  previousRedisPassword: setting('previousRedisPassword', password, 'An old Redis password that still works.', {
    secret: true,
  }),
  previousRedisPasswordFile: setting(
    'previousRedisPasswordFile',
    path,
    'File that holds the old password. It may be absent.',
  ),
  previousSecret: setting('previousSecret', password, 'An old group secret that still works.', { secret: true }),
  previousSecretFile: setting('previousSecretFile', path, 'File that holds the old secret. It may be absent.'),
  rotationGraceMs: setting(
    'rotationGrace',
    duration(),
    'How long the old password or secret works after its file changes.',
    {
      default: '10m',
    },
  ),
};

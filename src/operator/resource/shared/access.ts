/** The fields for how clients reach a group, and for who may do what. */
import * as z from 'zod';
import { copiedTo } from '../places.ts';
import { validations } from '../validations.ts';
import { objectName, otherServiceFields, parts, secretKey, serviceSpecFields, stringMap } from './types.ts';

const user = z.object({
  rules: z.string().min(1).describe("Redis's ACL rules, such as `~orders:* +@all -@dangerous`."),
  existingSecret: objectName.optional().describe('Holds the password. Default: <name>-users.'),
  existingSecretKey: secretKey.optional().describe("Default: the user's name."),
  passwordFile: z.string().regex(/^\//).optional().describe("In place of a Secret: a file in the agent's container."),
});

export const auth = z.object({
  enabled: z.boolean().default(true).describe('Without a password, whoever reaches a port can do anything.'),
  existingSecret: objectName
    .optional()
    .describe('Without it, a password is generated once and kept in the Secret named after the group.'),
  existingSecretKey: secretKey.default('password'),
  users: z
    .record(z.string(), user)
    .optional()
    .describe(
      "ACL users, as NAME: { rules }. A password is the key NAME of your Secret <name>-users, or the user's existingSecretKey of its existingSecret, or its passwordFile.",
    ),
});

const service = z.object({
  ...copiedTo('primaryService', serviceSpecFields),
  ...otherServiceFields,
  routing: z
    .enum(['endpointSlice', 'label'])
    .default('endpointSlice')
    .describe("What the agents move to a new primary. label needs no more rights than a namespace's admin has.")
    .meta(
      validations([
        "oldSelf != 'label' || self == 'label'",
        'It cannot go back from label: Kubernetes would leave a stale endpoint.',
      ]),
    ),
});

const serviceAccount = z
  .object({
    create: z.boolean().default(true),
    name: objectName.optional().describe("Default: the group's name."),
    annotations: stringMap.optional().describe("As for a cloud's workload identity."),
  })
  .meta(validations(['self.create || has(self.name)', 'With create: false, give the name of your account.']));

const networkPolicy = z.object({
  enabled: z.boolean().default(false),
  clients: parts
    .default([{ podSelector: {} }])
    .describe('Who may reach Redis, the proxy and the Sentinel port, as NetworkPolicy peers. Default: the namespace.'),
  monitors: parts
    .optional()
    .describe('Who may reach the HTTP port and the exporter. A proxy beside an application must be in both lists.'),
});

export const accessFields = {
  auth: auth.optional().describe("The default user's password, and more users."),
  tls: z
    .object({
      existingSecret: objectName.describe('A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes.'),
      authClients: z.boolean().default(false).describe('Mutual TLS: clients must show a certificate too.'),
    })
    .optional()
    .describe('Naming a Secret turns TLS on.'),
  service: service.prefault({}).describe('The Service <name>-primary.'),
  connectionSecret: z
    .object({ enabled: z.boolean().default(true) })
    .prefault({})
    .describe('The Secret <name>-connection, with host, port, password and uri for applications.'),
  serviceAccount: serviceAccount.prefault({}).describe("The members' account. Share it with no application."),
  rbac: z
    .object({ create: z.boolean().default(true) })
    .prefault({})
    .describe("The agents' Role and its binding."),
  networkPolicy: networkPolicy.optional().describe('Confines who may reach the members and the proxy.'),
};

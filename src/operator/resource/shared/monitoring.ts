import * as z from 'zod';
import { DEFAULT_EXPORTER_IMAGE } from '../images.ts';
import { copiedTo } from '../places.ts';
import { image, parts, resources, stringMap, variables } from './types.ts';

const duration = z.string().regex(/^([0-9]+(ms|s|m|h))+$/);
const monitor = {
  enabled: z.boolean().default(false),
  labels: stringMap.optional().describe('By which your Prometheus selects it.'),
};
const scraping = {
  interval: duration.default('15s'),
  scrapeTimeout: duration.optional(),
  relabelings: parts.optional(),
  metricRelabelings: parts.optional(),
};

const prometheusRule = z.object({
  ...monitor,
  rules: parts.optional().describe('Rules of your own, beside those.'),
});

const dashboard = z.object({
  enabled: z.boolean().default(false),
  labels: stringMap.default({ grafana_dashboard: '1' }).describe("By which Grafana's sidecar finds it."),
  annotations: stringMap.optional(),
});

const metrics = z.object({
  enabled: z.boolean().default(false).describe("Adds redis_exporter to each member, for Redis's own metrics."),
  image: image.default(DEFAULT_EXPORTER_IMAGE),
  resources: resources.default({ requests: { cpu: '10m', memory: '32Mi' } }),
  extraEnv: variables.optional().describe("The exporter's own settings, such as REDIS_EXPORTER_CHECK_KEYS."),
  serviceMonitor: z
    .object({ ...monitor, ...copiedTo('serviceMonitor', scraping) })
    .optional()
    .describe('Has the Prometheus Operator scrape the agents, the proxy and the exporter.'),
  prometheusRule: prometheusRule.optional().describe("The runbook's alerts, for this group alone."),
  dashboard: dashboard.optional().describe('The Grafana dashboard as a ConfigMap. One serves all groups.'),
});

export const monitoringFields = {
  metrics: metrics.optional().describe('The agents and the proxy serve their own metrics in any case.'),
  podMonitor: z
    .object({ ...monitor, ...copiedTo('podMonitor', scraping) })
    .optional()
    .describe('In place of metrics.serviceMonitor.'),
};

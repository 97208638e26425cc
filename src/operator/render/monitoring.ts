/** The objects for Prometheus and Grafana. */
import alerts from '../../../charts/redis-autopilot/files/alerts.json' with { type: 'json' };
import dashboard from '../../../charts/redis-autopilot/files/dashboard.json' with { type: 'json' };
import type { ObjectManifest, StringMap } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { copied } from './copied.ts';
import { manifestOf, partOf, proxySelectorOf, selectorOf, withMetadata } from './metadata.ts';
import { metricsPortsOf, present, type PortName } from './pod-parts.ts';
import { PROXY_SUFFIX } from './proxy.ts';
import { servicePortOf } from './services.ts';

const METRICS_LABEL = 'redis-autopilot/metrics-of';

/** Those that the spec asks for. */
export function monitoringObjectsOf(group: DesiredGroup): ObjectManifest[] {
  const { metrics, podMonitor, proxy } = group.spec;
  return present(
    (metrics?.enabled || metrics?.serviceMonitor?.enabled) && metricsServiceOf(group),
    metrics?.serviceMonitor?.enabled && serviceMonitorOf(group),
    podMonitor?.enabled && podMonitorOf(group, selectorOf(group), metricsPortsOf(group.spec)),
    podMonitor?.enabled && proxy?.enabled && podMonitorOf(group, proxySelectorOf(group), ['http'], PROXY_SUFFIX),
    metrics?.prometheusRule?.enabled && prometheusRuleOf(group),
    metrics?.dashboard?.enabled && dashboardOf(group),
  );
}

/** It selects the members and the proxy. A port goes by its name, so a pod that lacks it is left out. */
function metricsServiceOf(group: DesiredGroup): ObjectManifest {
  const ports = metricsPortsOf(group.spec).map((name) => ({ ...servicePortOf(name), targetPort: name }));
  const spec = { clusterIP: 'None', publishNotReadyAddresses: true, selector: partOf(group), ports };
  return withMetadata(manifestOf(group, 'Service', { spec }, '-metrics'), { labels: { [METRICS_LABEL]: group.name } });
}

function endpointsOf(ports: PortName[], scraping: object): object[] {
  return ports.map((port) => ({ port, path: '/metrics', ...scraping }));
}

function serviceMonitorOf(group: DesiredGroup): ObjectManifest {
  const spec = {
    selector: { matchLabels: { [METRICS_LABEL]: group.name } },
    endpoints: endpointsOf(metricsPortsOf(group.spec), copied(group.spec, 'serviceMonitor')),
  };
  const labels = group.spec.metrics?.serviceMonitor?.labels;
  return withMetadata(manifestOf(group, 'ServiceMonitor', { spec }), { labels });
}

function podMonitorOf(group: DesiredGroup, matchLabels: StringMap, ports: PortName[], suffix = ''): ObjectManifest {
  const spec = { selector: { matchLabels }, podMetricsEndpoints: endpointsOf(ports, copied(group.spec, 'podMonitor')) };
  return withMetadata(manifestOf(group, 'PodMonitor', { spec }, suffix), { labels: group.spec.podMonitor?.labels });
}

function prometheusRuleOf(group: DesiredGroup): ObjectManifest {
  const { labels, rules: own = [] } = group.spec.metrics?.prometheusRule ?? {};
  const text = JSON.stringify(alerts).replaceAll('<namespace>', group.namespace).replaceAll('<group>', group.name);
  const spec = { groups: [{ name: 'redis-autopilot', rules: [...(JSON.parse(text) as object[]), ...own] }] };
  return withMetadata(manifestOf(group, 'PrometheusRule', { spec }), { labels });
}

function dashboardOf(group: DesiredGroup): ObjectManifest {
  const { labels, annotations } = group.spec.metrics?.dashboard ?? {};
  const data = { 'redis-autopilot.json': JSON.stringify(dashboard) };
  return withMetadata(manifestOf(group, 'ConfigMap', { data }, '-dashboard'), { labels, annotations });
}

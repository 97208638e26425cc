/**
 * The fields that are both values of the chart and part of a RedisGroup's spec. The chart's values.yaml, its schema and
 * the CustomResourceDefinition are all made from these.
 */
import { accessFields } from './access.ts';
import { dataFields } from './data.ts';
import { monitoringFields } from './monitoring.ts';
import { podFields } from './pods.ts';
import { proxyFields } from './proxy.ts';

export const sharedFields = { ...dataFields, ...accessFields, ...proxyFields, ...monitoringFields, ...podFields };

/** Tasks and sensors: commands that run at intervals, and never twice at once. */
import type { CommandOptions } from '../process/run-command.ts';
import { publish } from '../../../base/metrics.ts';
import type { Job } from './job.ts';
import type { Sensor, TaskSettings } from '../../../config/sections/jobs.ts';

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

async function repeat(job: Job, firstMs: number, intervalMs: number, act: () => Promise<void>): Promise<void> {
  for (let dueAtMs = performance.now() + firstMs; await job.pause(dueAtMs - performance.now());) {
    dueAtMs = performance.now() + intervalMs;
    await act();
  }
}

function hasRole(job: Job, { role }: TaskSettings): boolean {
  return role === 'any' || role === job.environment.role();
}

export function runTask(job: Job, task: TaskSettings): Promise<void> {
  const { command, intervalMs, timeoutMs = intervalMs } = task;
  const isDue = (): boolean => hasRole(job, task);
  return repeat(job, intervalMs, intervalMs, async () => {
    if (isDue()) job.report(await job.run(command, { timeoutMs }, isDue));
  });
}

/** A sensor that fails has no value, since a stale value would hide the failure. */
export async function runSensor(job: Job, sensor: Sensor): Promise<void> {
  let value: number | null = null;
  const withdraw = publish({
    name: `sensor_${job.name.replaceAll('-', '_')}`,
    help: sensor.help ?? `What the sensor ${job.name} last printed.`,
    read: () => (hasRole(job, sensor) ? value : null),
  });
  await repeat(job, 0, sensor.intervalMs, async () => {
    value = hasRole(job, sensor) ? await measure(job, sensor) : null;
  });
  withdraw();
}

async function measure(job: Job, sensor: Sensor): Promise<number | null> {
  const { command, intervalMs, timeoutMs = intervalMs } = sensor;
  let last = '';
  const onLine: CommandOptions['onLine'] = (line, stream) => {
    if (stream === 'stderr') job.print(line);
    else last = line.trim() || last;
  };
  const result = await job.run(command, { timeoutMs, onLine }, () => hasRole(job, sensor));
  const value = NUMBER.test(last) ? Number(last) : NaN;
  const lacksNumber = result.outcome === 'ok' && !Number.isFinite(value);
  job.report(lacksNumber ? { outcome: 'failed', summary: 'did not print a number as its last line' } : result);
  return result.outcome === 'ok' && !lacksNumber ? value : null;
}

import { readdirSync, readFileSync } from 'node:fs';
import { cpus } from 'node:os';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The `median` and the `worst` of one figure over a result's trials. Both are NaN where it was not measured. */
export function spread(result, figure) {
  const values = (result?.trials ?? []).map((trial) => trial[figure] ?? NaN);
  return { median: median(values), worst: values.length > 0 ? Math.max(...values) : NaN };
}

/** The sum of one figure over a result's trials. */
export function total({ trials }, figure) {
  return trials.reduce((sum, trial) => sum + trial[figure], 0);
}

export function number(value, digits = 0) {
  return value.toLocaleString('en-US', { maximumFractionDigits: digits, signDisplay: 'negative' });
}

/** Small figures keep their decimals. */
export const shown = (value) => (Number.isNaN(value) ? 'n/a' : number(value, Math.abs(value) < 10 ? 2 : 0));

/** From the median of the first third of the samples to that of the last. */
export function growth(samples) {
  const third = Math.ceil(samples.length / 3);
  return median(samples.slice(-third)) - median(samples.slice(0, third));
}

/** A process's resident set, or with `VmHWM` the largest that it has been. */
export function memoryMiB(pid, field = 'VmRSS') {
  return new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;
}

/** The processor time that a process has had. */
export function processorMs(pid) {
  const runNs = (thread) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + runNs(thread), 0) / 1e6;
}

/** Gives a function that tells how busy all cores have been since now, in percent. */
export function watchProcessors() {
  const total = (kinds) => cpus().reduce((sum, { times }) => kinds.reduce((all, kind) => all + times[kind], sum), 0);
  const read = () => [total(['user', 'nice', 'sys', 'irq']), total(['idle'])];
  const before = read();
  return () => {
    const [busy, idle] = read().map((value, at) => value - before[at]);
    return (100 * busy) / (busy + idle);
  };
}

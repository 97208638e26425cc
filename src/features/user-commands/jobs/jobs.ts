import { isDeepStrictEqual } from 'node:util';
import { describeError } from '../../../base/errors.ts';
import type { Settings } from '../../../config/schema.ts';
import { runCoprocess } from './coprocess.ts';
import { Job, type JobEnvironment, type JobKind } from './job.ts';
import { runSensor, runTask } from './periodic.ts';
import type { Watch } from '../../../config/sections/jobs.ts';

interface JobSpec {
  readonly kind: JobKind;
  readonly name: string;
  readonly definition: unknown;
  readonly run: (job: Job) => Promise<void>;
}

interface RunningJob extends JobSpec {
  readonly stopping: AbortController;
  readonly ended: Promise<void>;
}

function specsOf<T>(
  kind: JobKind,
  definitions: Readonly<Record<string, T>> | undefined,
  run: (job: Job, definition: T) => Promise<void>,
): JobSpec[] {
  return Object.entries(definitions ?? {}).map(([name, definition]) => {
    return { kind, name, definition, run: (job) => run(job, definition) };
  });
}

async function runWatch(job: Job, watch: Watch): Promise<void> {
  return (await import('./watch.ts')).runWatch(job, watch);
}

/** Keeps the running jobs in line with the settings. */
export class Jobs {
  private running: readonly RunningJob[] = [];
  /** Resolves when every job that was told to stop has ended. */
  private stoppedJobsEnded: Promise<unknown> = Promise.resolve();

  constructor(private readonly environment: JobEnvironment) {}

  /** Starts, stops and replaces jobs. A job whose definition has not changed runs on. */
  update(settings: Pick<Settings, 'coprocesses'> & Partial<Settings>): void {
    const specs = [
      ...specsOf('coprocess', settings.coprocesses, runCoprocess),
      ...specsOf('task', settings.tasks, runTask),
      ...specsOf('sensor', settings.sensors, runSensor),
      ...specsOf('watch', settings.watches, runWatch),
    ];
    const isSame = (a: JobSpec, b: JobSpec): boolean =>
      a.kind === b.kind && a.name === b.name && isDeepStrictEqual(a.definition, b.definition);
    const gone = this.running.filter((job) => !specs.some((spec) => isSame(spec, job)));
    for (const { stopping } of gone) stopping.abort();
    this.stoppedJobsEnded = Promise.all([this.stoppedJobsEnded, ...gone.map(({ ended }) => ended)]);
    this.running = specs.map((spec) => this.running.find((job) => isSame(spec, job)) ?? this.start(spec));
  }

  async stop(): Promise<void> {
    this.update({ coprocesses: undefined });
    await this.stoppedJobsEnded;
  }

  /** A new job first waits for the stopped jobs to end, since one of them may hold its port or its metric. */
  private start(spec: JobSpec): RunningJob {
    const stopping = new AbortController();
    const job = new Job(spec.kind, spec.name, this.environment, stopping.signal);
    const ended = this.stoppedJobsEnded
      .then(() => (job.signal.aborted ? undefined : spec.run(job)))
      .catch((error: unknown) => job.log('error', `cannot run: ${describeError(error).replace(/\.$/, '')}`));
    return { ...spec, stopping, ended };
  }
}

import { isDeepStrictEqual } from 'node:util';
import { describeError } from '../../../base/errors.ts';
import type { Settings } from '../../../config/schema.ts';
import { runCoprocess } from './coprocess.ts';
import { Job, type JobHost, type JobKind } from './job.ts';
import { runSensor, runTask } from './periodic.ts';
import type { Watch } from '../../../config/sections/jobs.ts';

interface Plan {
  readonly kind: JobKind;
  readonly name: string;
  readonly definition: unknown;
  readonly run: (job: Job) => Promise<void>;
}

interface Running extends Plan {
  readonly stopping: AbortController;
  readonly ended: Promise<void>;
}

function plansOf<T>(
  kind: JobKind,
  definitions: Readonly<Record<string, T>> | undefined,
  run: (job: Job, definition: T) => Promise<void>,
): Plan[] {
  return Object.entries(definitions ?? {}).map(([name, definition]) => {
    return { kind, name, definition, run: (job) => run(job, definition) };
  });
}

async function runWatch(job: Job, watch: Watch): Promise<void> {
  return (await import('./watch.ts')).runWatch(job, watch);
}

/** Keeps the running jobs in line with the settings. */
export class Jobs {
  private running: readonly Running[] = [];
  /** All jobs that were told to stop have ended. */
  private cleared: Promise<unknown> = Promise.resolve();

  constructor(private readonly host: JobHost) {}

  /** A job whose definition is the same runs on undisturbed. */
  follow(settings: Pick<Settings, 'coprocesses'> & Partial<Settings>): void {
    const plans = [
      ...plansOf('coprocess', settings.coprocesses, runCoprocess),
      ...plansOf('task', settings.tasks, runTask),
      ...plansOf('sensor', settings.sensors, runSensor),
      ...plansOf('watch', settings.watches, runWatch),
    ];
    const isSame = (a: Plan, b: Plan): boolean =>
      a.kind === b.kind && a.name === b.name && isDeepStrictEqual(a.definition, b.definition);
    const gone = this.running.filter((job) => !plans.some((plan) => isSame(plan, job)));
    for (const { stopping } of gone) stopping.abort();
    this.cleared = Promise.all([this.cleared, ...gone.map(({ ended }) => ended)]);
    this.running = plans.map((plan) => this.running.find((job) => isSame(plan, job)) ?? this.start(plan));
  }

  async stop(): Promise<void> {
    this.follow({ coprocesses: undefined });
    await this.cleared;
  }

  /** It waits for those that it may replace, which may hold its port or its metric. */
  private start(plan: Plan): Running {
    const stopping = new AbortController();
    const job = new Job(plan.kind, plan.name, this.host, stopping.signal);
    const ended = this.cleared
      .then(() => (job.signal.aborted ? undefined : plan.run(job)))
      .catch((error: unknown) => job.say('error', `cannot run: ${describeError(error).replace(/\.$/, '')}`));
    return { ...plan, stopping, ended };
  }
}

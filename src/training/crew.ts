// Runs a workshop's jobs, on worker threads if there is more than one.
import { setImmediate } from 'node:timers/promises';
import { packagePath } from '../common/files.js';
import { TaskQueue } from '../common/queue.js';
import { type Setup, Workshop } from './workshop.js';

type Job = keyof Workshop;

export interface Call {
  job: Job;
  input: never;
}

export type Run = <Name extends Job>(
  job: Name,
  input: Parameters<Workshop[Name]>[0],
) => Promise<ReturnType<Workshop[Name]>>;

export async function withCrew<Result>(
  setup: Setup,
  threads: number,
  work: (run: Run) => Promise<Result>,
): Promise<Result> {
  if (threads === 1) {
    const [workshop, queue] = [new Workshop(setup), new TaskQueue()];
    // The pause lets timers draw the progress.
    return work((job, input) => queue.run(() => setImmediate().then(() => workshop[job](input as never) as never)));
  }
  const { Piscina } = await import('piscina');
  const filename = packagePath('dist/training/worker.js');
  const pool = new Piscina({ filename, workerData: setup, minThreads: threads, maxThreads: threads });
  try {
    return await work((job, input) => pool.run({ job, input }) as never);
  } finally {
    await pool.destroy();
  }
}

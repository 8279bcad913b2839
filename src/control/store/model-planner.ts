import { Piscina } from 'piscina';
import { packagePath } from '../../common/files.js';
import { TaskQueue } from '../../common/queue.js';
import type { Model } from '../../forest/model.js';
import type { Envelope } from '../../pipeline/profile.js';
import type { StoredModel } from './model-store.js';
import type * as jobs from './model-worker.js';

type Jobs = typeof jobs;

/** Works out what models need of a switch, on a thread of its own. */
export class ModelPlanner {
  private readonly shared = new WeakMap<Model, jobs.SharedModel>();
  /** The pool does not keep the order of the jobs that wait, and a swap needs its first table first. */
  private readonly inOrder = new TaskQueue();
  private readonly worker = new Piscina({
    filename: packagePath('dist/control/store/model-worker.js'),
    minThreads: 0,
    maxThreads: 1,
    // It remembers the models' codes.
    idleTimeout: Infinity,
    recordTiming: false,
  });
  private isClosed = false;

  close(): Promise<void> {
    this.isClosed = true;
    return this.worker.destroy();
  }

  /** Codes a model ahead of a swap. A failure shows when the code is needed. */
  prepare(model: StoredModel): void {
    this.run('prepare', this.share(model)).catch(() => {});
  }

  fitProblems(model: StoredModel, envelope: Envelope): Promise<string[]> {
    return this.run('problems', { model: this.share(model), envelope });
  }

  /** The encoded updates that put a model into a table's bank. Without a model, they empty it. */
  async missing(model: StoredModel | undefined, survey: jobs.TableSurvey): Promise<Buffer> {
    const { buffer, byteOffset, length } = await this.run('missing', { model: model && this.share(model), survey });
    return Buffer.from(buffer, byteOffset, length);
  }

  private share({ digest, model }: StoredModel): jobs.SharedModel {
    if (!this.shared.has(model)) {
      const text = Buffer.from(JSON.stringify(model));
      const json = new Uint8Array(new SharedArrayBuffer(text.length));
      json.set(text);
      this.shared.set(model, { digest, json });
    }
    return this.shared.get(model)!;
  }

  private run<Name extends keyof Jobs>(name: Name, input: Parameters<Jobs[Name]>[0]) {
    return this.inOrder.run(() => {
      // The pool would start another thread.
      if (this.isClosed) throw new Error('the daemon has stopped');
      return this.worker.run(input, { name }) as Promise<Awaited<ReturnType<Jobs[Name]>>>;
    });
  }
}

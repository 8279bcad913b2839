import { join } from 'node:path';
import { TaskQueue } from '../../common/queue.js';
import { formatModel, type Model, modelDigest, readModel } from '../../forest/model.js';
import { ConflictError, NotFoundError } from '../errors.js';
import { ModelPlanner } from './model-planner.js';
import type { StateFolder } from './state-folder.js';

const MAX_MODELS = 500;

export interface StoredModel {
  name: string;
  digest: string;
  model: Model;
}

/** The models in the state folder, by name. One that a switch runs, or can roll back to, never changes. */
export class ModelStore {
  readonly planner = new ModelPlanner();
  private readonly models = new Map<string, StoredModel>();
  /** The names that changes under way are about to refer to. */
  private readonly held: string[] = [];
  private readonly changes = new TaskQueue();

  private constructor(private readonly folder: StateFolder) {}

  static async open(folder: StateFolder): Promise<ModelStore> {
    const store = new ModelStore(folder);
    for (const file of (await folder.list('models')).filter((name) => name.endsWith('.json'))) {
      const model = await readModel(join(folder.path, 'models', file));
      const name = file.slice(0, -'.json'.length);
      store.models.set(name, { name, model, digest: modelDigest(model) });
    }
    return store;
  }

  /** For a look that changes nothing, and so needs no lock. */
  static async using<Result>(folder: StateFolder, use: (models: ModelStore) => Promise<Result>): Promise<Result> {
    const models = await ModelStore.open(folder);
    return use(models).finally(() => models.close());
  }

  close(): Promise<void> {
    return this.planner.close();
  }

  list(): StoredModel[] {
    return [...this.models.values()].sort((a, b) => a.name.localeCompare(b.name));
  }

  find(name: string | undefined): StoredModel | undefined {
    return this.models.get(name ?? '');
  }

  get(name: string): StoredModel {
    const stored = this.models.get(name);
    if (!stored) throw new NotFoundError(`no model is named ${name}`);
    return stored;
  }

  /** Keeps a model from being replaced or deleted while `use` runs. */
  async holding<Result>(name: string, use: (stored: StoredModel) => Promise<Result>): Promise<Result> {
    const stored = await this.changes.run(() => {
      const found = this.get(name);
      this.held.push(name);
      return found;
    });
    try {
      return await use(stored);
    } finally {
      this.held.splice(this.held.indexOf(name), 1);
    }
  }

  /** Returns whether the name is new. */
  put(name: string, model: Model): Promise<boolean> {
    return this.changes.run(async () => {
      const before = this.models.get(name);
      if (before && before.digest !== modelDigest(model)) await this.checkUnused(name);
      await this.write(name, model);
      return !before;
    });
  }

  private nameFor({ name, model, digest }: StoredModel): StoredModel {
    const taken = this.list().some(
      (other) => other.name.toLowerCase() === name.toLowerCase() && (other.digest !== digest || other.name !== name),
    );
    return { name: taken ? `${name}-${digest}` : name, digest, model };
  }

  /** Stores a model from the configuration, and returns its name. It never displaces another. */
  keep(configured: StoredModel): Promise<string> {
    return this.changes.run(async () => {
      const { name, model } = this.nameFor(configured);
      if (!this.models.has(name)) await this.write(name, model);
      return name;
    });
  }

  delete(name: string): Promise<void> {
    return this.changes.run(async () => {
      await this.checkUnused(this.get(name).name);
      await this.folder.remove(`models/${name}.json`);
      this.models.delete(name);
    });
  }

  private async write(name: string, model: Model): Promise<void> {
    const twin = this.list().find((other) => other.name !== name && other.name.toLowerCase() === name.toLowerCase());
    if (twin) throw new ConflictError(`${name} differs from ${twin.name} only in letter case`);
    if (!this.models.has(name) && this.models.size >= MAX_MODELS)
      throw new ConflictError(`the store holds ${MAX_MODELS} models; delete some`);
    await this.folder.write(`models/${name}.json`, formatModel(model));
    this.models.set(name, { name, model, digest: modelDigest(model) });
  }

  private async checkUnused(name: string): Promise<void> {
    if (this.held.includes(name)) throw new ConflictError(`${name} is being deployed`);
    for (const [id, { active, previous }] of await this.folder.readSwitches()) {
      if (name !== active && name !== previous) continue;
      throw new ConflictError(
        `${name} is the ${name === active ? 'active' : 'previous'} model of switch ${id}, so it must stay as it is`,
      );
    }
  }
}

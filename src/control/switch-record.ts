import type { Logger } from 'pino';
import { TaskQueue } from '../common/queue.js';
import type { SwitchConfig } from './settings/config.js';
import { configuredDigest } from './configured.js';
import type { ModelStore } from './store/model-store.js';
import { type Outlets, Recorder } from './reporting/recorder.js';
import type { Wanted } from './session.js';
import type { Setting, StateFolder, SwitchState } from './store/state-folder.js';

/** What all of a daemon's switches share. */
export interface Services extends Outlets {
  folder: StateFolder;
  models: ModelStore;
}

/** What is wanted of one switch. It outlives connections, and its state is never ahead of the disk. */
export class SwitchRecord implements Wanted {
  readonly recorder: Recorder;
  readonly log: Logger;
  /** Whatever reads and then changes the state or the switch's tables runs in here. */
  readonly queue = new TaskQueue();

  constructor(
    public config: SwitchConfig,
    public state: SwitchState,
    readonly services: Services,
  ) {
    this.log = services.log.child({ switch: config.id });
    this.recorder = new Recorder(config.id, services);
    this.recorder.follow(state.classes, this.activeModel);
  }

  get activeModel() {
    return this.services.models.find(this.state.active);
  }

  save(changes: Partial<SwitchState>): Promise<void> {
    return this.replace({ ...this.state, ...changes });
  }

  async replace(next: SwitchState): Promise<void> {
    await this.services.folder.writeSwitch(this.config.id, next);
    this.state = next;
    this.recorder.follow(next.classes, this.activeModel);
  }

  /** Any change to a setting supersedes what the configuration says of it now. */
  superseding(...settings: Setting[]): Pick<SwitchState, 'configured'> {
    const digests = settings.map((setting) => [setting, configuredDigest(setting, this.config)] as const);
    return { configured: { ...this.state.configured, ...Object.fromEntries(digests) } };
  }

  announce(setting: Setting | 'flows', by: string, details: object): void {
    this.log.info({ by, setting, ...details }, `${by} changed the ${setting}`);
    this.services.events.publish({ type: 'change', switch: this.config.id, setting, by });
  }
}

// Where the configuration and the API set the same thing, the later change wins.
// The state remembers the configuration's last value, so a restart or reload applies only what was edited.
import { createHash } from 'node:crypto';
import { programDigest } from '../bfrt/program.js';
import { InputError } from '../common/errors.js';
import { classKey, classKeys } from './settings/class-ids.js';
import type { Config, SwitchConfig } from './settings/config.js';
import { classifierOf } from './link.js';
import type { ModelStore, StoredModel } from './store/model-store.js';
import { keyedPolicy, type Policy } from './settings/policy.js';
import { checkFit, type Wanted } from './session.js';
import type { Setting, StateFolder } from './store/state-folder.js';

export function configuredDigest(setting: Setting, config: SwitchConfig): string {
  const { model } = config;
  if (setting === 'model') return model?.digest ?? '';
  if (setting === 'pipeline') return config.pipeline ? programDigest(config.pipeline) : '';
  const policy = Object.entries(config.policy).map(
    ([label, treatment]) => [model ? classKey(label, model) : label, treatment] as const,
  );
  const value = setting === 'targets' ? config.targets : policy.sort(([a], [b]) => (a < b ? -1 : 1));
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}

export function isEdited(setting: Setting, { config, state }: Wanted): boolean {
  return configuredDigest(setting, config) !== (state.configured[setting] ?? '');
}

/** The model that the switch runs once the configuration's edits have been applied. */
export function comingModel(wanted: Wanted, models: ModelStore): StoredModel | undefined {
  const edited = isEdited('model', wanted) ? wanted.config.model : undefined;
  return edited ?? models.find(wanted.state.active);
}

/** `model` is the one whose classes bare numbers mean. A class of any stored model may be named, ahead of a swap. */
export function resolvePolicy(
  policy: Policy,
  model: StoredModel | undefined,
  { state }: Wanted,
  models: ModelStore,
): Policy {
  const known = [...models.list(), ...(model ? [model] : [])].flatMap(classKeys);
  return keyedPolicy(
    policy,
    model,
    new Set([...known, ...state.classes.map(({ key }) => key), ...Object.keys(state.policy)]),
  );
}

export function configuredPolicy(wanted: Wanted, models: ModelStore): Policy {
  const model = wanted.config.model ?? models.find(wanted.state.active);
  return resolvePolicy(wanted.config.policy, model, wanted, models);
}

/** What can be known without the switch: that the policy's classes exist, and that the model fits the named pipeline. */
async function checkConfigured(wanted: Wanted, models: ModelStore): Promise<void> {
  const { config, state } = wanted;
  try {
    if (isEdited('policy', wanted)) configuredPolicy(wanted, models);
    if (!config.pipeline) return;
    const classifier = classifierOf(config.pipeline);
    if (!classifier) throw new InputError(`pipeline: ${config.pipeline.name} does not include Jewel's classifier`);
    const model = comingModel(wanted, models);
    if (model && (!state.pipeline || isEdited('pipeline', wanted))) await checkFit(model, classifier.envelope, models);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`switch ${config.id}: ${error.message}`) : error;
  }
}

export async function checkSwitches({ switches }: Config, folder: StateFolder, models: ModelStore): Promise<void> {
  for (const config of switches) await checkConfigured({ config, state: await folder.readSwitch(config.id) }, models);
}

import { change, type ModelSummary, type Switch } from './api.js';
import { byId, element, perform, setContent, setText } from './dom.js';
import { plural } from './format.js';

const candidate = byId<HTMLSelectElement>('candidate');
const everywhere = byId<HTMLInputElement>('everywhere');
const fileInput = byId<HTMLInputElement>('model-file');
const outcome = byId('model-outcome');
const button = byId<HTMLButtonElement>;

let shown: { target: Switch; models: ModelSummary[]; fleetSize: number } | undefined;
/** The user's choice. An upload is chosen before a poll has listed it. */
let chosen: string | undefined;

function shapeOf({ mode, n, labels, features, leaves }: ModelSummary): string {
  return [
    n ? `${mode}, n = ${n}` : mode,
    plural(labels.length, 'class', 'classes'),
    plural(features.length, 'feature'),
    plural(leaves.length, 'tree'),
    plural(
      leaves.reduce((sum, count) => sum + count),
      'leaf',
      'leaves',
    ),
  ].join(' · ');
}

export function showModels(target: Switch, models: ModelSummary[], fleetSize: number): void {
  if (target.id !== shown?.target.id) setText(outcome, '');
  shown = { target, models, fleetSize };
  const named = (name?: string | null) => models.find((model) => model.name === name);
  const active = named(target.model);
  setContent(
    byId('active-model'),
    element('b', {}, target.model ?? 'None'),
    element('span', { className: 'quiet' }, active ? ` ${active.digest}\n${shapeOf(active)}` : ''),
  );

  const offered = named(chosen) ?? named(candidate.value) ?? models.find((model) => model !== active) ?? active;
  setContent(candidate, ...models.map(({ name }) => element('option', {}, name)));
  if (offered && candidate.value !== offered.name) candidate.value = offered.name;
  setText(byId('candidate-shape'), offered ? shapeOf(offered) : 'No model is stored yet.');
  button('dry-run').disabled = button('swap').disabled = !offered;
  byId('everywhere-label').hidden = fleetSize === 1;
  button('roll-back').disabled = !target.previousModel;
  setText(button('roll-back'), target.previousModel ? `Roll back to ${target.previousModel}` : 'Roll back');
}

async function swap(dryRun: boolean): Promise<string> {
  const { target, fleetSize } = shown!;
  const name = candidate.value;
  const isRollout = everywhere.checked && fleetSize > 1;
  const where = isRollout ? `all ${fleetSize} switches` : target.id;
  if (isRollout && !dryRun && !confirm(`Swap ${where} to ${name}?`)) return '';
  if (isRollout) await change('POST', `rollout?dryRun=${dryRun}`, { name });
  else await change('PUT', `switches/${target.id}/model?dryRun=${dryRun}`, { name });
  return dryRun ? `${name} fits ${where}. Nothing was changed.` : `${name} now runs on ${where}.`;
}

async function rollBack(): Promise<string> {
  const { id, model } = await change<Switch>('POST', `switches/${shown!.target.id}/rollback`);
  return `${id} is back on ${model}.`;
}

async function upload(file: File): Promise<string> {
  const name = prompt('Store the model under this name:', file.name.replace(/\.json$/i, '').replace(/[^\w.-]+/g, '-'));
  if (!name) return '';
  if (shown!.models.some((model) => model.name === name) && !confirm(`Replace the stored model ${name}?`)) return '';
  await change('PUT', `models/${encodeURIComponent(name)}`, file);
  chosen = name;
  return `${name} is stored. It runs once you swap to it.`;
}

export function handleModelControls(refresh: () => Promise<void>): void {
  const run = (action: () => Promise<string>) =>
    perform(byId('model-controls'), outcome, () => action().finally(refresh));
  button('dry-run').onclick = () => run(() => swap(true));
  button('swap').onclick = () => run(() => swap(false));
  button('roll-back').onclick = () => run(rollBack);
  button('upload').onclick = () => fileInput.click();
  fileInput.onchange = async () => {
    const file = fileInput.files?.[0];
    if (file) await run(() => upload(file));
    // So that choosing the same file again counts as a change.
    fileInput.value = '';
  };
  candidate.onchange = () => {
    chosen = candidate.value;
    showModels(shown!.target, shown!.models, shown!.fleetSize);
  };
}

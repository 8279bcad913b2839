import type { Policy } from '../control/settings/policy.js';
import { change, type ModelSummary, read } from './api.js';
import { arrange, byId, perform, setText } from './dom.js';
import { byName, plural } from './format.js';
import { TreatmentRow } from './treatment-row.js';

/** One switch's policy with the user's unsaved edits, which outlast polls and visits to other switches. */
class Draft {
  readonly rows = new Map<string, TreatmentRow>();
  /** A bare number names another class in another model, so edits from before a swap need a second look. */
  modelChanged = false;
  private model?: ModelSummary;

  constructor(private readonly path: string) {}

  get edits(): [string, TreatmentRow][] {
    return [...this.rows].filter(([, row]) => row.isEdited);
  }

  /** Returns the rows to show: the model's classes, then any other that has an entry or an edit. */
  follow(policy: Policy, model: ModelSummary | undefined): TreatmentRow[] {
    this.modelChanged = this.edits.length > 0 && (this.modelChanged || model?.digest !== this.model?.digest);
    this.model = model;
    const saved = new Map(Object.entries(policy));
    const active = model?.labels.toSorted(byName) ?? [];
    const others = [...saved.keys(), ...this.edits.map(([label]) => label)].sort(byName);
    return [...new Set([...active, ...others])].map((label) => {
      const row = this.rows.get(label) ?? new TreatmentRow(label);
      this.rows.set(label, row);
      row.follow(saved.get(label) ?? { action: 'pass' }, active.includes(label));
      return row;
    });
  }

  discard(): void {
    for (const row of this.rows.values()) row.discard();
  }

  /** The API replaces a policy whole, so the edits go on top of what the daemon has at this moment. */
  async save(): Promise<void> {
    const policy = new Map(Object.entries(await read<Policy>(this.path)));
    for (const [label, { treatment }] of this.edits) {
      if (treatment.action === 'pass') policy.delete(label);
      else policy.set(label, treatment);
    }
    this.follow(await change<Policy>('PUT', this.path, Object.fromEntries(policy)), this.model);
    this.discard();
  }
}

const drafts = new Map<string, Draft>();
const outcome = byId('policy-outcome');
let shown: Draft | undefined;

export const policyPath = (id: string) => `switches/${id}/policy`;

function showEdits(): void {
  const count = shown!.edits.length;
  const warning = shown!.modelChanged ? '. The model has changed since: check the classes.' : '';
  setText(byId('policy-note'), count > 0 ? plural(count, 'unsaved change') + warning : '');
  for (const id of ['save-policy', 'discard-policy']) byId<HTMLButtonElement>(id).disabled = count === 0;
}

export function showPolicy(id: string, policy: Policy, model: ModelSummary | undefined): void {
  const draft = drafts.get(id) ?? new Draft(policyPath(id));
  drafts.set(id, draft);
  if (draft !== shown) setText(outcome, '');
  shown = draft;
  arrange(
    byId('policy'),
    draft.follow(policy, model).map(({ root }) => root),
  );
  showEdits();
}

export function handlePolicyControls(refresh: () => Promise<void>): void {
  const form = byId('policy-form');
  form.oninput = () => {
    setText(outcome, '');
    showEdits();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    void perform(byId('policy-controls'), outcome, async () => {
      await shown!.save();
      await refresh();
      return 'The policy is in force.';
    });
  };
  byId('discard-policy').onclick = () => {
    shown!.discard();
    form.dispatchEvent(new Event('input'));
  };
  addEventListener('beforeunload', (event) => {
    if ([...drafts.values()].some(({ edits }) => edits.length > 0)) event.preventDefault();
  });
}

import type { Treatment } from '../control/settings/policy.js';
import { element, setText } from './dom.js';

const ACTIONS: Record<Treatment['action'], string> = { pass: 'pass', drop: 'drop', redirect: 'redirect', mark: 'mark' };
const SCOPES = { verdicts: 'verdicts only', all: 'guesses too' };

const choice = (ariaLabel: string, options: Record<string, string>) =>
  element('select', { ariaLabel }, ...Object.entries(options).map(([value, text]) => new Option(text, value)));

/** The controls for what happens to one class. */
export class TreatmentRow {
  readonly root = element('div', { className: 'treatment' });
  private readonly note = element('span', { className: 'quiet' });
  private readonly action;
  private readonly port;
  private readonly dscp;
  private readonly scope;
  private saved: Treatment = { action: 'pass' };
  private edited = false;

  constructor(label: string) {
    this.action = choice(`Action for ${label}`, ACTIONS);
    this.scope = choice(`Packets of ${label} to act on`, SCOPES);
    this.scope.title = 'Before its verdict, a flow’s packets have only a guess, which is less accurate.';
    this.port = element('input', { ariaLabel: `Port for ${label}`, placeholder: 'port', required: true });
    Object.assign(this.port, {
      pattern: '\\d+(/\\d)?',
      title: 'A front-panel port such as 1/0, or a device port number',
    });
    this.dscp = element('input', { ariaLabel: `DSCP for ${label}`, placeholder: 'DSCP', required: true });
    Object.assign(this.dscp, { type: 'number', min: '0', max: '63', title: 'DSCP' });
    this.root.append(element('span', {}, label, this.note), this.port, this.dscp, this.scope, this.action);
    this.root.oninput = () => this.markEdited(true);
    this.discard();
  }

  get isEdited(): boolean {
    return this.edited;
  }

  get treatment(): Treatment {
    const action = this.action.value as Treatment['action'];
    const appliesTo = this.scope.value as keyof typeof SCOPES;
    const port = this.port.value;
    if (action === 'redirect') return { action, appliesTo, port: port.includes('/') ? port : Number(port) };
    if (action === 'mark') return { action, appliesTo, dscp: this.dscp.valueAsNumber };
    return action === 'drop' ? { action, appliesTo } : { action };
  }

  /** Takes what the daemon has now. The user's edit stays. */
  follow(saved: Treatment, isActive: boolean): void {
    setText(this.note, isActive ? '' : ' (other model)');
    if (JSON.stringify(saved) === JSON.stringify(this.saved)) return;
    this.saved = saved;
    if (!this.edited) this.discard();
  }

  discard(): void {
    const { saved } = this;
    this.action.value = saved.action;
    this.scope.value = 'appliesTo' in saved ? saved.appliesTo : 'verdicts';
    this.port.value = 'port' in saved ? String(saved.port) : '';
    this.dscp.value = 'dscp' in saved ? String(saved.dscp) : '';
    this.markEdited(false);
  }

  private markEdited(edited: boolean): void {
    this.edited = edited;
    this.root.classList.toggle('edited', edited);
    const action = this.action.value;
    // Disabled too, so that the form does not ask for their values.
    this.port.hidden = this.port.disabled = action !== 'redirect';
    this.dscp.hidden = this.dscp.disabled = action !== 'mark';
    this.scope.hidden = action === 'pass';
  }
}

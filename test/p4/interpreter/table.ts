import { PRIORITY } from '../../../src/bfrt/schema.js';
import { evaluate } from './evaluate.js';
import { Bits } from './values.js';

const MATCHES = {
  exact: (key, { value }) => value === key,
  ternary: (key, { value }) => (value & key.mask) === (key.value & key.mask),
  range: (key, { value }) => key.low <= value && value <= key.high,
  lpm: (key, { value, width }) => (value ^ key.value) >> BigInt(width - key.length) === 0n,
};

const identityOf = ({ key }) => JSON.stringify(key, (_, value) => (typeof value === 'bigint' ? String(value) : value));

/** A match table that takes entries as the daemon writes them. */
export class Table {
  #entries = new Map();
  #ranked;
  #defaultEntry;

  constructor(declaration, scope) {
    this.declaration = { key: [], ...declaration };
    this.scope = scope;
  }

  write({ type, entry }) {
    this.#ranked = undefined;
    if (type === 'CLEAR') this.#entries.clear();
    else if (!entry.key) this.#defaultEntry = entry;
    else if (type === 'DELETE') this.#entries.delete(identityOf(entry));
    else this.#entries.set(identityOf(entry), entry);
  }

  apply() {
    const { declaration, scope } = this;
    const entry = this.#find() ?? this.#defaultEntry;
    if (!entry) {
      evaluate(declaration.default_action, scope);
      return { action_run: declaration.default_action.of.name };
    }
    if (!declaration.actions.includes(entry.action)) throw new Error(`${declaration.name} has no ${entry.action}`);
    const action = scope[entry.action];
    action(...action.params.map(({ name }) => new Bits(undefined, entry.data[name])));
    return { action_run: entry.action };
  }

  #find() {
    const keys = this.declaration.key;
    const values = keys.map(({ field }) => evaluate(field, this.scope));
    const fields = values.map((value) => (value instanceof Bits ? value : new Bits(1, BigInt(value))));
    const prefix = keys.find(({ match }) => match === 'lpm');
    const rank = ({ key }) => (prefix ? -key[prefix.name].length : Number(key[PRIORITY] ?? 0));
    this.#ranked ??= [...this.#entries.values()].sort((a, b) => rank(a) - rank(b));
    // A ternary field that an entry leaves out matches anything.
    return this.#ranked.find(({ key }) =>
      keys.every(({ name, match }, at) => (name in key ? MATCHES[match](key[name], fields[at]) : match === 'ternary')),
    );
  }
}

import { z } from 'zod';
import { parseJson, validate } from '../common/documents.js';
import { InputError } from '../common/errors.js';
import { decodeText } from '../common/files.js';

/** The key field that orders overlapping entries. The lower number wins. */
export const PRIORITY = '$MATCH_PRIORITY';

const MAX_FIELD_BITS = 4096;

export interface Field {
  id: number;
  name: string;
  /** `other` stands for floats, lists and containers, which Jewel neither reads nor writes. */
  kind: 'integer' | 'bool' | 'string' | 'other';
  bits: number;
  /** An integer takes exactly this many on the wire. */
  bytes: number;
  choices?: string[];
  initial?: unknown;
  readOnly: boolean;
}

export interface KeyField extends Field {
  match: string;
}

export interface Action {
  id: number;
  /** Without its control's prefix, unless the table has two of that name. */
  name: string;
  scope: string;
  params: Field[];
}

export interface Table {
  id: number;
  name: string;
  type: string;
  size: number;
  keys: KeyField[];
  actions: Action[];
  /** A register's fields are named without their prefix. */
  data: Field[];
  constantDefault: boolean;
  annotations: string[];
  attributes: string[];
  operations: string[];
}

export interface Digest {
  id: number;
  name: string;
  fields: Field[];
}

const id = z.int().nonnegative();
const list = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);

const fieldJson = z.object({
  id,
  name: z.string(),
  repeated: z.boolean().default(false),
  type: z
    .object({
      type: z.string(),
      width: z.int().min(0).max(MAX_FIELD_BITS).optional(),
      choices: z.array(z.string()).optional(),
      default_value: z.unknown().optional(),
    })
    .optional(),
});

const tableJson = z.object({
  id,
  name: z.string(),
  table_type: z.string(),
  size: z.int().default(0),
  has_const_default_action: z.boolean().default(false),
  annotations: list(z.object({ name: z.string() })),
  key: list(fieldJson.extend({ match_type: z.string() })),
  action_specs: list(
    z.object({ id, name: z.string(), action_scope: z.string().default('TableAndDefault'), data: list(fieldJson) }),
  ),
  data: list(
    z.object({ read_only: z.boolean().default(false), singleton: fieldJson.optional(), oneof: list(fieldJson) }),
  ),
  attributes: list(z.string()),
  supported_operations: list(z.string()),
});

const infoJson = z.object({
  tables: z.array(tableJson),
  learn_filters: list(z.object({ id, name: z.string(), fields: z.array(fieldJson) })),
});

export type InfoJson = z.input<typeof infoJson>;

function toField({ id, name, repeated, type }: z.output<typeof fieldJson>, readOnly = false): Field {
  const bits =
    type?.type === 'bytes' ? (type.width ?? 0) : Number(/^u?int(8|16|32|64)$/.exec(type?.type ?? '')?.[1] ?? 0);
  const named = type?.type === 'bool' || type?.type === 'string' ? type.type : 'other';
  const kind = repeated ? 'other' : bits ? 'integer' : named;
  return {
    id,
    name,
    kind,
    bits,
    bytes: Math.ceil(bits / 8),
    choices: type?.choices,
    initial: type?.default_value,
    readOnly,
  };
}

function withShortNames<Item extends { name: string }>(items: Item[]): Item[] {
  const short = items.map(({ name }) => name.slice(name.lastIndexOf('.') + 1));
  return items.map((item, at) =>
    short.indexOf(short[at]) === short.lastIndexOf(short[at]) ? { ...item, name: short[at] } : item,
  );
}

function toTable(json: z.output<typeof tableJson>): Table {
  const data = json.data.flatMap(({ singleton, oneof, read_only }) =>
    (singleton ? [singleton] : oneof).map((field) => toField(field, read_only)),
  );
  const actions = json.action_specs.map(({ id, name, action_scope, data }) => {
    return { id, name, scope: action_scope, params: data.map((param) => toField(param)) };
  });
  return {
    id: json.id,
    name: json.name,
    type: json.table_type,
    size: json.size,
    keys: json.key.map((key) => ({ ...toField(key), match: key.match_type })),
    actions: withShortNames(actions),
    data: json.table_type === 'Register' ? withShortNames(data) : data,
    constantDefault: json.has_const_default_action,
    annotations: json.annotations.map(({ name }) => name),
    attributes: json.attributes,
    operations: json.supported_operations,
  };
}

/** The item with this name. `owner` says where it was expected. */
export function named<Item extends { name: string }>(items: readonly Item[], name: string, owner: string): Item {
  const item = items.find((candidate) => candidate.name === name);
  if (!item) throw new InputError(`${owner} has no ${name}`);
  return item;
}

/** The tables and digests of a bf-rt.json. Ids differ between builds, so everything is found by name. */
export class Schema {
  constructor(
    readonly tables: Table[],
    readonly digests: Digest[] = [],
  ) {}

  static parse(bytes: Uint8Array, source: string): Schema {
    return Schema.from(parseJson(decodeText(bytes, source), source), source);
  }

  static from(json: unknown, source: string): Schema {
    const info = validate(infoJson, json, source);
    const digests = info.learn_filters.map(({ id, name, fields }) => ({
      id,
      name,
      fields: fields.map((field) => toField(field)),
    }));
    return new Schema(info.tables.map(toTable), digests);
  }

  table(name: string): Table {
    return named(this.tables, name, 'the switch');
  }

  /** The table whose dotted name ends with `suffix`. */
  find(suffix: string): Table | undefined {
    return this.tables.find(({ name }) => name === suffix || name.endsWith(`.${suffix}`));
  }
}

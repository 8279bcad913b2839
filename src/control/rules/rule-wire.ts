// Flow rules and digests to and from their bytes on the wire.
import { ValueFinder } from '../../bfrt/raw.js';
import { named } from '../../bfrt/schema.js';
import { type Template, templateOf } from '../../bfrt/templates.js';
import { type EntryUpdate, toMessage } from '../../bfrt/updates.js';
import { codec } from '../../bfrt/wire.js';
import type { ClassifierTables } from '../../pipeline/classifier-tables.js';
import { freeLease, ruleEntry } from '../../pipeline/flow-entries.js';
import { type Family, FlowKey, KEY_LAYOUT } from '../../traffic/flow-key.js';

const TUPLE_FIELDS = Object.keys(KEY_LAYOUT[4]);
/** Where the values after the 5-tuple are found. */
export const VALUE = { classId: 5, ttl: 6, path: 6, slot: 7 };

const makeTemplate = (sample: EntryUpdate, deviceId: number) =>
  templateOf(codec('WriteRequest'), { updates: [toMessage(sample, deviceId)] });

/** One IP version's finders and templates. */
export class FamilyWire {
  readonly digestId: number;
  readonly tableId: number;
  readonly slotBytes: number;
  /** The 5-tuple, class, path and slot. */
  readonly digest: ValueFinder;
  /** The 5-tuple, class and TTL. */
  readonly rule: ValueFinder;
  readonly ruleKey: ValueFinder;
  readonly insert: Template;
  readonly delete: Template;
  private readonly parts;

  constructor(
    readonly family: Family,
    classifier: ClassifierTables,
    deviceId: number,
  ) {
    const table = classifier.rules(family);
    const digest = classifier.digest(family);
    const keys = TUPLE_FIELDS.map((name) => named(table.keys, name, table.name));
    const data = [
      named(named(table.actions, 'classify', table.name).params, 'class', table.name),
      named(table.data, '$ENTRY_TTL', table.name),
    ];
    const digestFields = [...TUPLE_FIELDS, 'class', 'path', 'slot'].map((name) =>
      named(digest.fields, name, digest.name),
    );
    const sample = new FlowKey();
    sample.family = family;
    const entry = ruleEntry(sample, 0, 0);
    this.parts = Object.values(KEY_LAYOUT[family]);
    this.digestId = digest.id;
    this.tableId = table.id;
    this.slotBytes = digestFields[VALUE.slot].bytes;
    this.digest = new ValueFinder([], digestFields);
    this.rule = new ValueFinder(keys, data);
    this.ruleKey = new ValueFinder(keys, []);
    this.insert = makeTemplate({ type: 'INSERT', table, entry }, deviceId);
    this.delete = makeTemplate({ type: 'DELETE', table, entry }, deviceId);
  }

  /** Fills `key` from the 5-tuple that a finder has just found. */
  readKey(bytes: Buffer, { offsets }: ValueFinder, key: FlowKey): FlowKey {
    key.family = this.family;
    for (let field = 0; field < this.parts.length; field++) {
      const { offset, length } = this.parts[field];
      for (let index = 0; index < length; index++) key.bytes[offset + index] = bytes[offsets[field] + index];
    }
    return key;
  }

  writeKey(bytes: Buffer, start: number, { offsets }: Template, key: FlowKey): void {
    for (let field = 0; field < this.parts.length; field++) {
      const { offset, length } = this.parts[field];
      for (let index = 0; index < length; index++) bytes[start + offsets[field] + index] = key.bytes[offset + index];
    }
  }
}

/** Builds the updates of one write in a buffer that it keeps. */
export class RuleWire {
  /** By IP version. */
  readonly byFamily: FamilyWire[] = [];
  readonly all: FamilyWire[];
  private readonly frees: Template[] = [];
  private bytes = Buffer.allocUnsafeSlow(4096);
  private length = 0;

  constructor(
    private readonly classifier: ClassifierTables,
    private readonly deviceId: number,
  ) {
    this.all = classifier.families.map(
      (family) => (this.byFamily[family] = new FamilyWire(family, classifier, deviceId)),
    );
  }

  insert(key: FlowKey, classId: number, ttlMs: number): void {
    const wire = this.byFamily[key.family];
    const start = this.append(wire.insert);
    wire.writeKey(this.bytes, start, wire.insert, key);
    this.bytes[start + wire.insert.offsets[VALUE.classId]] = classId;
    this.bytes.writeUInt32BE(ttlMs, start + wire.insert.offsets[VALUE.ttl]);
  }

  delete(key: FlowKey): void {
    const wire = this.byFamily[key.family];
    const start = this.append(wire.delete);
    wire.writeKey(this.bytes, start, wire.delete, key);
  }

  /** In one pipe only: the same slot in the others belongs to other flows. */
  free(slot: number, pipe: number): void {
    const template = (this.frees[pipe] ??= this.freeTemplate(pipe));
    const start = this.append(template);
    this.bytes.writeUInt32BE(slot, start + template.offsets[0]);
  }

  /** The updates so far. The next one overwrites them. */
  take(): Buffer {
    const updates = this.bytes.subarray(0, this.length);
    this.length = 0;
    return updates;
  }

  private freeTemplate(pipe: number): Template {
    const table = this.classifier.table('slots.leases');
    return makeTemplate({ type: 'MODIFY', table, entry: freeLease(0), pipe }, this.deviceId);
  }

  private append({ bytes }: Template): number {
    const start = this.length;
    this.length += bytes.length;
    if (this.length > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * this.length);
    this.bytes.set(bytes, start);
    return start;
  }
}

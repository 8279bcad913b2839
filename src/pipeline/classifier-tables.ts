import { type Digest, named, type Schema, type Table } from '../bfrt/schema.js';
import { InputError } from '../common/errors.js';
import { FEATURE_NAMES, type FeatureName } from '../traffic/features.js';
import type { Family } from '../traffic/flow-key.js';
import { isRangeFeature } from './feature-rows.js';
import { TCP_FLAGS } from './forest-code.js';
import {
  codeParamName,
  featureTableName,
  RESERVED_TCAM_ENTRIES,
  SETTINGS_TABLE,
  treeTableName,
  windowFromKeyName,
} from './names.js';
import type { Envelope, TableFeature } from './profile.js';

/** The classifier's tables within a program, under whatever name that program gave the control. */
export class ClassifierTables {
  readonly families: Family[];
  readonly envelope: Envelope;

  private constructor(
    readonly schema: Schema,
    private readonly prefix: string,
  ) {
    this.families = this.find('lookup.rules6') ? [4, 6] : [4];
    this.envelope = this.learnEnvelope();
  }

  /** Undefined for a program without the classifier. */
  static in(schema: Schema): ClassifierTables | undefined {
    const settings = schema.find(SETTINGS_TABLE);
    return settings && new ClassifierTables(schema, settings.name.slice(0, -SETTINGS_TABLE.length));
  }

  /** By its name within the control. */
  table(name: string): Table {
    return this.schema.table(this.prefix + name);
  }

  get settings(): Table {
    return this.table(SETTINGS_TABLE);
  }

  rules(family: Family): Table {
    return this.table(`lookup.rules${family}`);
  }

  targets(family: Family): Table {
    return this.table(`lookup.targets${family}`);
  }

  digest(family: Family): Digest {
    const digest = this.schema.digests.find(({ name }) => name.endsWith(`.jewel_digest${family}`));
    if (!digest) throw new InputError('the program sends no verdicts: its ingress deparser must apply JewelDeparser');
    return digest;
  }

  private find(name: string): Table | undefined {
    return this.schema.tables.find((table) => table.name === this.prefix + name);
  }

  private learnEnvelope(): Envelope {
    const firstTree = this.table(treeTableName(0));
    const hasKey = (name: string) => firstTree.keys.some((key) => key.name === name);
    const banks = hasKey('bank') ? 2 : 1;
    let trees = 1;
    while (this.find(treeTableName(trees))) trees++;
    return {
      banks,
      trees,
      leaves: Math.floor((firstTree.size - RESERVED_TCAM_ENTRIES) / banks),
      slots: this.table('slots.leases').size,
      rules: { ipv4: this.rules(4).size, ipv6: this.find('lookup.rules6')?.size ?? 0 },
      tcpFlags: hasKey(TCP_FLAGS),
      features: FEATURE_NAMES.flatMap((name) => this.learnFeature(name, banks, trees) ?? []),
    };
  }

  private learnFeature(name: FeatureName, banks: number, trees: number): TableFeature | undefined {
    const table = this.find(featureTableName(name));
    if (!table) return undefined;
    const window = table.keys.map((key) => windowFromKeyName(key.name)).find(Boolean);
    const feature = window ? { name, window } : { name };
    const { params } = named(table.actions, `encode_${name}`, table.name);
    const codeBits = Array.from(
      { length: trees },
      (_, tree) => params.find((param) => param.name === codeParamName(tree))?.bits ?? 0,
    );
    const usable = table.size - (isRangeFeature(feature) ? RESERVED_TCAM_ENTRIES : 0);
    return { ...feature, rows: Math.floor(usable / banks), codeBits };
  }
}

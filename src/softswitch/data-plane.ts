import type { Entry } from '../bfrt/entries.js';
import { majority } from '../common/majority.js';
import type { ClassifierTables } from '../pipeline/classifier-tables.js';
import { type Settings, settingsFrom } from '../pipeline/model-entries.js';
import { counterIndex, FIXED_SIZES, modelTableNames, NO_CLASS, PATH } from '../pipeline/names.js';
import { ABSENT, HEADER_FEATURES, type HeaderFeatureName, isFlowFeature } from '../traffic/features.js';
import type { Frame } from '../traffic/frame.js';
import { Packet, setIpv4Checksum } from '../traffic/packet.js';
import { Slots } from '../traffic/slots.js';
import { PatternLookup, RuleLookup } from './flow-lookups.js';
import { ForestTables } from './forest-tables.js';
import type { MatchTable } from './match-table.js';
import { pipeOfPort, PIPES } from './table.js';

export const DROPPED = -1;
/** The chip counts the frame check sequence, which captures leave out. */
const FCS_BYTES = 4;

/** What became of one packet. */
export interface Outcome {
  /** The output port, or DROPPED. */
  port: number;
  classId: number;
  /** An index into PATHS. */
  path: number;
  pipe: number;
  slot: number;
  sendsDigest: boolean;
}

/** Does to a packet what p4/jewel.p4 does, from the entries and registers that clients have written. */
export class DataPlane {
  /** The headers of the last packet. */
  readonly packet: Packet;
  readonly pipes: Slots[];
  /** By pipe, then by `counterIndex`. */
  readonly packets = Array.from({ length: PIPES }, () => new Float64Array(FIXED_SIZES.counters));
  readonly bytes = Array.from({ length: PIPES }, () => new Float64Array(FIXED_SIZES.counters));
  settings: Settings;

  private readonly outcome: Outcome = {
    port: DROPPED,
    classId: NO_CLASS,
    path: 0,
    pipe: 0,
    slot: 0,
    sendsDigest: false,
  };
  private readonly rules = new RuleLookup();
  /** By IP version. */
  private readonly targets: PatternLookup[] = [];
  private readonly prefixes: (PatternLookup | undefined)[] = [];
  private readonly pairs = new Int16Array(FIXED_SIZES.pairs).fill(DROPPED);
  private readonly treatments = Array<Entry | undefined>(2 * FIXED_SIZES.counters).fill(undefined);
  /** Built when a packet first needs them. */
  private readonly banks: (ForestTables | undefined)[] = [undefined, undefined];
  private readonly values: Int32Array;
  /** Where each of the envelope's features lies in `Packet.header`. Header features come first. */
  private readonly headerSources: number[];

  constructor(
    private readonly classifier: ClassifierTables,
    private readonly matchTable: (name: string) => MatchTable,
  ) {
    const { envelope, families, schema } = classifier;
    const flowFeatures = envelope.features.filter(({ name }) => isFlowFeature(name));
    this.packet = new Packet(families.includes(6));
    this.pipes = Array.from({ length: PIPES }, () => new Slots(envelope.slots, flowFeatures));
    this.values = new Int32Array(envelope.features.length);
    this.headerSources = envelope.features
      .map(({ name }) => HEADER_FEATURES.indexOf(name as HeaderFeatureName))
      .filter((index) => index >= 0);

    const settings = matchTable(classifier.settings.name);
    this.settings = settingsFrom(settings.defaultEntry);
    settings.onChange = () => (this.settings = settingsFrom(settings.defaultEntry));
    for (const family of families) {
      this.rules.follow(matchTable(classifier.rules(family).name), family);
      this.targets[family] = new PatternLookup(matchTable(classifier.targets(family).name), family);
      const prefixes = schema.find(`forwarding.prefixes${family}`);
      if (prefixes) this.prefixes[family] = new PatternLookup(matchTable(prefixes.name), family);
    }
    this.follow(schema.find('forwarding.pairs')?.name, (key, entry) => {
      this.pairs[Number(key.port)] = entry ? Number(entry.data!.port) : DROPPED;
    });
    this.follow(classifier.table('policy.treatments').name, (key, entry) => {
      this.treatments[2 * counterIndex(Number(key.path), Number(key.class)) + Number(key.ipv4)] = entry;
    });
    for (const name of modelTableNames(envelope)) {
      this.follow(classifier.table(name).name, (key) => (this.banks[Number(key.bank ?? 0)] = undefined));
    }
  }

  /** Marking rewrites the frame's bytes. The outcome is overwritten by the next call. */
  process(frame: Frame, inPort: number): Outcome {
    const { packet, outcome } = this;
    const kind = packet.parse(frame);
    const route = packet.family ? this.prefixes[packet.family]?.find(packet.key) : undefined;
    outcome.port = route ? Number(route.data!.port) : this.pairs[inPort];
    outcome.pipe = pipeOfPort(inPort);
    outcome.classId = NO_CLASS;
    if (kind === 'flow') this.classify(this.pipes[outcome.pipe]);
    else outcome.path = kind === 'fragment' ? PATH.fragment : PATH.other;
    outcome.sendsDigest = outcome.path === PATH.flow || (this.settings.traces === 1 && outcome.classId !== NO_CLASS);

    const counter = counterIndex(outcome.path, outcome.classId);
    this.packets[outcome.pipe][counter]++;
    this.bytes[outcome.pipe][counter] += frame.wireLength + FCS_BYTES;
    const treatment = this.treatments[2 * counter + Number(packet.family === 4)];
    if (treatment) this.treat(treatment, frame);
    return outcome;
  }

  private classify(slots: Slots): void {
    const { packet, outcome, settings } = this;
    const slot = (outcome.slot = slots.slotOf(packet));
    const isTarget = this.targets[packet.family].find(packet.key)?.action === 'inspect';
    if (isTarget) outcome.classId = this.rules.hit(packet.key);
    const infers = isTarget && outcome.classId === NO_CLASS;
    if (!infers || !settings.tracks) slots.pass(slot, packet.now);
    if (!infers) {
      outcome.path = isTarget ? PATH.rule : PATH.ignored;
      return;
    }
    const standing = settings.tracks
      ? slots.track(slot, packet, settings.countdown, settings.generation)
      : slots.holdsVerdict(slot, packet)
        ? 'mature'
        : 'early';
    if (standing === 'mature') {
      outcome.path = PATH.flow;
      outcome.classId = slots.verdicts[slot] || slots.keepFirst(slot, this.infer(slots, slot));
    } else {
      outcome.path = standing === 'early' ? PATH.early : PATH.collided;
      if (settings.guesses) outcome.classId = this.infer();
    }
  }

  /** With the flow features of a slot, or else with none. */
  private infer(slots?: Slots, slot = 0): number {
    const { values, headerSources, packet } = this;
    for (let index = 0; index < headerSources.length; index++) values[index] = packet.header[headerSources[index]];
    for (let index = headerSources.length; index < values.length; index++) {
      values[index] = slots ? slots.features.value(slot, index - headerSources.length) : ABSENT;
    }
    return majority((this.banks[this.settings.bank] ??= this.buildBank()).votes(values, packet.tcpFlags));
  }

  private buildBank(): ForestTables {
    const inBank = ({ key }: Entry) => Number(key!.bank ?? 0) === this.settings.bank;
    return new ForestTables(this.classifier.envelope, (name) =>
      this.matchTable(this.classifier.table(name).name).entries.filter(inBank),
    );
  }

  private treat({ action, data }: Entry, { bytes }: Frame): void {
    const { family, ipOffset } = this.packet;
    if (action === 'drop') this.outcome.port = DROPPED;
    else if (action === 'redirect') this.outcome.port = Number(data!.port);
    else if (action === `mark${family}`) {
      const shift = family === 4 ? 2 : 6;
      bytes.writeUInt16BE((bytes.readUInt16BE(ipOffset) & ~(0x3f << shift)) | (Number(data!.dscp) << shift), ipOffset);
      if (family === 4) setIpv4Checksum(bytes, ipOffset);
    }
  }

  private follow(table: string | undefined, onEntry: (key: NonNullable<Entry['key']>, entry?: Entry) => void): void {
    if (!table) return;
    this.matchTable(table).onChange = (before, after) => {
      const key = (after ?? before)?.entry.key;
      if (key) onEntry(key, after?.entry);
    };
  }
}

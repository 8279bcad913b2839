import { PRIORITY } from '../../src/bfrt/schema.js';
import { between, pick } from '../../src/common/random.js';
import { fitProblems } from '../../src/pipeline/fit.js';
import { freeLease, tupleFields } from '../../src/pipeline/flow-entries.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { inferenceSettings, modelEntries, settingsEntry } from '../../src/pipeline/model-entries.js';
import { PATH } from '../../src/pipeline/names.js';
import { FLAG_MASKS, isFlowFeature } from '../../src/traffic/features.js';
import { randomModel } from '../support/forests.js';

/** In three pipes. The last has no pair. */
export const PORTS = [1, 2, 130, 385];
const CLASSES = 6;
const IGNORED_PORT = 9n;

const insert = (table, entry) => ({ type: 'INSERT', table, entry });
const exactly = (value, bits) => ({ value, mask: (1n << bits) - 1n });

/** Does to the twins what a daemon and its users would, at random. */
export class Operator {
  settings = { bank: 0, traces: 0, generation: 0, ...inferenceSettings() };
  #rules = new Map();
  #pending = [];

  constructor(twins, random) {
    Object.assign(this, { twins, random, classifier: twins.classifier, envelope: twins.classifier.envelope });
    const find = (name) => twins.device.schema.find(`forwarding.${name}`);
    const send = (port) => ({ action: 'send', data: { port: BigInt(port) } });
    twins.write(
      PORTS.slice(0, -1).map((port) => insert(find('pairs'), { key: { port: BigInt(port) }, ...send(port + 4) })),
    );
    for (const family of this.classifier.families) {
      const [network, bits] = family === 4 ? [0xcb007100n, 32] : [0x20010db80002n << 80n, 128];
      const prefix = (length, port) =>
        insert(find(`prefixes${family}`), { key: { dst: { value: network, length } }, ...send(port) });
      twins.write([prefix(bits - 7, 20), prefix(bits - 6, 21)]);
    }
    this.setTargets(true);
    this.setPolicy();
  }

  setTargets(inspectsUdp) {
    for (const family of this.classifier.families) {
      const table = this.classifier.targets(family);
      const targets = [
        ['ignore', { dst_port: exactly(IGNORED_PORT, 16n) }],
        ['inspect', inspectsUdp ? {} : { protocol: exactly(6n, 8n) }],
      ];
      const entries = targets.map(([action, key], rank) => ({ key: { ...key, [PRIORITY]: BigInt(rank) }, action }));
      this.#replace(table, entries);
    }
  }

  setPolicy() {
    const entries = [];
    for (const family of this.classifier.families) {
      for (const path of [PATH.early, PATH.collided, PATH.flow, PATH.rule]) {
        for (let classId = 1n; classId <= CLASSES; classId++) {
          const mark = [`mark${family}`, { dscp: BigInt(between(this.random, 0, 63)) }];
          const [action, data] = pick(this.random, [[], ['drop'], ['redirect', { port: 300n }], mark, mark]);
          if (action)
            entries.push({ key: { class: classId, path: BigInt(path), ipv4: BigInt(family === 4) }, action, data });
        }
      }
    }
    this.#replace(this.classifier.table('policy.treatments'), entries);
  }

  setTimeout(ticks) {
    this.twins.write([
      { type: 'MODIFY', table: this.classifier.table('slots.timeout'), entry: { data: { value: BigInt(ticks) } } },
    ]);
  }

  configure(changes) {
    const entry = settingsEntry(Object.assign(this.settings, changes), this.envelope);
    this.twins.write([{ type: 'MODIFY', table: this.classifier.settings, entry }]);
  }

  /** A random model over some of the pipeline's features. */
  fittingModel(mode, trees = this.envelope.trees) {
    const { random, envelope } = this;
    const held = envelope.features.map(({ name, window }) => (window ? { name, window } : { name }));
    const usable = [...held, ...(envelope.tcpFlags ? Object.keys(FLAG_MASKS).map((name) => ({ name })) : [])].filter(
      ({ name }) => mode !== 'packet' || !isFlowFeature(name),
    );
    for (;;) {
      const features = [...new Set([pick(random, usable), ...usable.filter(() => random() < 0.7)])];
      const options = {
        mode,
        n: pick(random, [2, 3, 5]),
        trees,
        labels: pick(random, [3, CLASSES]),
        features,
        depth: 5,
      };
      const model = randomModel(between(random, 0, 2 ** 30), options);
      if (fitProblems(codeForest(model), envelope).length === 0) return model;
    }
  }

  /** Fills the idle bank, and leaves the old model in the other. */
  swap(model) {
    const { envelope, twins, settings } = this;
    const bank = (settings.bank + 1) % envelope.banks;
    const classIds = model.labels.map((_, label) => label + 1);
    for (const [name, entries] of modelEntries(codeForest(model), { envelope, bank, classIds })) {
      const table = this.classifier.table(name);
      this.#replace(table, [
        ...twins.device.matchTable(table.name).entries.filter(({ key }) => Number(key.bank ?? 0) !== bank),
        ...entries,
      ]);
    }
    const next = inferenceSettings(model);
    const restarts = Object.keys(next).some((name) => next[name] !== settings[name]);
    this.configure({ ...next, bank, generation: (settings.generation + Number(restarts)) % 256 });
  }

  /** Answers some verdicts, a few packets later, and now and then ages the rules out. */
  observe({ path, classId, slot, pipe }) {
    const { random, twins } = this;
    const { key } = twins.device.plane.packet;
    if (path === PATH.flow && random() < 0.2) {
      const entry = { key: tupleFields(key), action: 'classify', data: { class: BigInt(classId) } };
      const rule = insert(this.classifier.rules(key.family), entry);
      const free = { type: 'MODIFY', table: this.classifier.table('slots.leases'), entry: freeLease(slot), pipe };
      this.#pending.push([JSON.stringify(key.toFlow()), rule, free]);
    }
    if (random() < 0.2) {
      for (const [flow, rule, free] of this.#pending.splice(0)) {
        if (!this.#rules.has(flow)) twins.write([this.#rules.set(flow, rule).get(flow), free]);
      }
    }
    if (random() < 0.02) {
      twins.write([...this.#rules.values()].map((rule) => ({ ...rule, type: 'DELETE' })));
      this.#rules.clear();
    }
  }

  #replace(table, entries) {
    this.twins.write([{ type: 'CLEAR', table }, ...entries.map((entry) => insert(table, entry))]);
  }
}

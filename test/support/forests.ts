import { between, pick, seededRandom } from '../../src/common/random.js';
import { modelSchema } from '../../src/forest/model.js';
import {
  ABSENT,
  divisor,
  featureBits,
  isFlowFeature,
  isTimeFeature,
  shiftWindow,
  storedAs,
} from '../../src/traffic/features.js';

const DEFAULT_FEATURES = ['ip_len', 'ttl', 'dst_port', 'psh', 'len_max', 'len_total', 'iat_max'];

/** Where real traffic lies, so that random thresholds part its packets. */
const USUAL_HIGH = { ip_len: 1500, udp_len: 1500, len_min: 300, len_max: 1500, len_mean: 1000, len_total: 4000 };

/**
 * A valid model of random trees, the same for the same arguments. `labels` is a count or the labels themselves;
 * `features` are names, or `{name, window}`. The default ones, at the default depth, fit the standard profile.
 */
export function randomModel(seed, { mode = 'joint', n = 3, trees = 3, labels = 4, features, depth = 4 } = {}) {
  const random = seededRandom(seed);
  const names = Array.isArray(labels) ? labels : Array.from({ length: labels }, (_, index) => `class${index}`);
  const columns = (features ?? DEFAULT_FEATURES.filter((name) => mode !== 'packet' || !isFlowFeature(name))).map(
    (name) => (typeof name !== 'string' ? name : isTimeFeature(name) ? { name, window: shiftWindow(16) } : { name }),
  );
  const threshold = (feature) => {
    if (mode === 'joint' && isFlowFeature(feature.name) && random() < 0.15) return -0.5;
    const widest = 2 ** featureBits(feature) - 1;
    const usual = feature.name.endsWith('_count') ? n : (USUAL_HIGH[feature.name] ?? widest);
    return between(random, 0, (random() < 0.85 ? usual : widest) - 1) + pick(random, [0, 0.5]);
  };
  const grow = (nodes, levels) => {
    const at = nodes.push({ label: between(random, 0, names.length - 1) }) - 1;
    if (levels === 0 || (at > 0 && random() < 0.1)) return at;
    const feature = between(random, 0, columns.length - 1);
    const split = { feature, threshold: threshold(columns[feature]) };
    nodes[at] = { ...split, left: grow(nodes, levels - 1), right: grow(nodes, levels - 1) };
    return at;
  };
  const forest = Array.from({ length: trees }, () => ({ nodes: [] }));
  for (const { nodes } of forest) grow(nodes, depth);
  return modelSchema.parse({
    format: 'jewel-model',
    version: 1,
    mode,
    n: mode === 'packet' ? undefined : n,
    labels: names,
    features: columns,
    tieTree: between(random, 0, trees - 1),
    trees: forest,
  });
}

/** Rows that a switch could hold for the model's features, most of them on either side of one of its thresholds. */
export function edgeRows(seed, model, count) {
  const random = seededRandom(seed);
  const splits = model.trees.flatMap(({ nodes }) => nodes).filter((node) => !('label' in node));
  const storedValue = (feature, column) => {
    const widest = 2 ** featureBits(feature) - 1;
    const own = splits.filter((split) => split.feature === column);
    if (own.length === 0 || random() < 0.2) return pick(random, [0, widest, between(random, 0, widest)]);
    const near = Math.floor(pick(random, own).threshold * divisor(feature.name, model.n)) + between(random, 0, 1);
    return Math.max(0, Math.min(widest, near));
  };
  return Array.from({ length: count }, () => {
    const early = model.mode === 'joint' && random() < 0.3;
    const stored = new Map(model.features.map((feature, at) => [storedAs(feature.name), storedValue(feature, at)]));
    return model.features.map(({ name }) =>
      early && isFlowFeature(name) ? ABSENT : stored.get(storedAs(name)) / divisor(name, model.n),
    );
  });
}

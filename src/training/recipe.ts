// Everything that decides a forest, apart from its data and seed.
import type { Profile } from '../pipeline/profile.js';
import { type Feature, isTimeFeature } from '../traffic/features.js';
import type { Flows, Rows, Task } from './dataset.js';
import { merge, sorted, type SortedSamples } from './samples.js';

/** How the default method weighs rows and picks splits. */
export interface Style {
  /** The share of the features that each split tries. */
  tryShare: number;
  /** A row weighs the packets that it covers, to this power. */
  inheritance: number;
  /** It is divided by its class's packets, to this power. */
  balance: number;
  /** A factor on the gains of ports and times, whose many values can tell any two flows apart by chance. */
  trust: number;
  /** Of a port from 32,768 up, trees see only whether it is below 49,152. */
  coarsePorts: boolean;
}

export const DEFAULT_STYLE: Style = { tryShare: 0.35, inheritance: 0.5, balance: 0.4, trust: 0.3, coarsePorts: true };

export interface Recipe extends Task {
  features: Feature[];
  /** Keep only so many of the features that take TCAM, the most important. */
  wideFeatures?: number;
  trees: number;
  /** At most; the room may allow fewer. */
  leaves: number;
  depth?: number;
  style: Style | 'paper';
}

/** What a model must fit into. With neither, it may be of any size. */
export interface Room {
  profile?: Profile;
  maxTcam?: number;
}

const EPHEMERAL_PORTS = { first: 32_768, mask: 0xc000 };
const isPort = ({ name }: Feature) => name === 'src_port' || name === 'dst_port';

/** How many of `count` features each split tries, and what each one's gain counts for. */
export function splitRule({ style, trees }: Pick<Recipe, 'style' | 'trees'>, features: readonly Feature[]) {
  if (style === 'paper') return { tries: Math.floor(Math.sqrt(features.length)), triesConstants: true };
  return {
    // Chance only makes trees differ, which a single tree does not need.
    tries: trees === 1 ? features.length : Math.ceil(style.tryShare * features.length),
    trust: features.map((feature) => (isPort(feature) || isTimeFeature(feature.name) ? style.trust : 1)),
  };
}

/** `learns` has a 1 for each flow to learn from; the rows of the others weigh nothing. */
export function trainingWeights(
  { mode, n = 1, style }: Pick<Recipe, 'mode' | 'n' | 'style'>,
  { flow, label, covers, mature }: Rows,
  flows: Flows,
  learns: Uint8Array,
): Float64Array {
  const weights = new Float64Array(flow.length);
  const classPackets = new Float64Array(256);
  for (let row = 0; row < weights.length; row++) {
    const stands = learns[flow[row]] * flows.weight[flow[row]];
    classPackets[label[row]] += stands * covers[row];
    if (mode === 'packet' || stands === 0) weights[row] = stands * covers[row];
    else if (style === 'paper') weights[row] = mode === 'joint' && mature[row] ? stands * n : stands;
    else weights[row] = covers[row] === 1 ? stands : stands * covers[row] ** style.inheritance;
  }
  if (style === 'paper') return weights;
  const factors = classPackets.map((packets) => (packets > 0 ? packets ** -style.balance : 0));
  for (let row = 0; row < weights.length; row++) weights[row] *= factors[label[row]];
  return weights;
}

export function samplesFor(
  style: Recipe['style'],
  rows: Rows,
  weight: Float64Array,
  classCount: number,
): SortedSamples {
  const columns = Array.from(rows.columns, (column, at) =>
    style !== 'paper' && style.coarsePorts && isPort(rows.features[at])
      ? column.map((port) => (port < EPHEMERAL_PORTS.first ? port : port & EPHEMERAL_PORTS.mask))
      : column,
  );
  return sorted(merge({ classCount, columns, label: rows.label, weight }));
}

import {
  ABSENT,
  DEFAULT_TIME_SHIFT,
  type Feature,
  FEATURE_NAMES,
  HEADER_FEATURES,
  type HeaderFeatureName,
  isFlowFeature,
  isTimeFeature,
  shiftWindow,
  storedAs,
} from '../traffic/features.js';
import { FlowFeatures } from '../traffic/flow-features.js';
import { Packet } from '../traffic/packet.js';
import type { Dataset, Flows, PacketLog, Rows, Task } from './dataset.js';

const WIDTH = HEADER_FEATURES.length;

/** Every feature that the switch stores, with times in units of 2^shift ns. A mean would only repeat its total. */
export function allFeatures(shift: number = DEFAULT_TIME_SHIFT): Feature[] {
  return FEATURE_NAMES.filter((name) => storedAs(name) === name).map((name) =>
    isTimeFeature(name) ? { name, window: shiftWindow(shift) } : { name },
  );
}

/** Where the log has the packets that the model sees. */
function asked({ position }: PacketLog, { mode, n = Infinity }: Task): Uint32Array {
  const chosen = new Uint32Array(position.length);
  let count = 0;
  for (let at = 0; at < position.length; at++) {
    if (mode === 'flow' ? position[at] === n : position[at] <= n) chosen[count++] = at;
  }
  return chosen.subarray(0, count);
}

/** Runs each flow's first n packets through the code that the software switch uses. */
function accumulate(log: PacketLog, flowCount: number, n: number, features: Feature[]): FlowFeatures {
  const state = new FlowFeatures(features, flowCount);
  const packet = new Packet();
  const { flow, position, now, headers } = log;
  for (let at = 0; at < flow.length && features.length > 0; at++) {
    if (position[at] > n) continue;
    packet.now = now[at];
    for (let field = 0; field < WIDTH; field++) packet.header[field] = headers[at * WIDTH + field];
    if (position[at] === 1) state.start(flow[at], packet);
    else state.update(flow[at], packet);
  }
  return state;
}

function headerColumn({ headers }: PacketLog, chosen: Uint32Array, field: number): Int32Array {
  const column = new Int32Array(chosen.length);
  for (let row = 0; row < column.length; row++) column[row] = headers[chosen[row] * WIDTH + field];
  return column;
}

function flowColumn(state: FlowFeatures, index: number, flow: Uint32Array, mature: Uint8Array): Int32Array {
  const column = new Int32Array(flow.length);
  for (let row = 0; row < column.length; row++) column[row] = mature[row] ? state.value(flow[row], index) : ABSENT;
  return column;
}

/** All that rows have but their features. */
function rowFacts(log: PacketLog, flows: Flows, chosen: Uint32Array, n: number) {
  const flow = new Uint32Array(chosen.length);
  const covers = new Uint32Array(chosen.length);
  const label = new Uint8Array(chosen.length);
  const mature = new Uint8Array(chosen.length);
  const facts = { flow, label, covers, mature };
  // A row stands for the packets up to its flow's next row.
  const lastUncovered = flows.packets.slice();
  for (let row = chosen.length - 1; row >= 0; row--) {
    const own = (flow[row] = log.flow[chosen[row]]);
    const position = log.position[chosen[row]];
    label[row] = flows.label[own];
    mature[row] = Number(position === n);
    covers[row] = lastUncovered[own] - position + 1;
    lastUncovered[own] = position - 1;
  }
  return facts;
}

function rowsFromLog(log: PacketLog, flows: Flows, task: Task, features: Feature[]): Rows {
  const chosen = asked(log, task);
  const { flow, label, covers, mature } = rowFacts(log, flows, chosen, task.n ?? 0);
  const ofFlows = features.filter(({ name }) => isFlowFeature(name));
  const state = accumulate(log, flows.label.length, task.n ?? 0, ofFlows);
  const columns = Array.from(features, (feature) =>
    isFlowFeature(feature.name)
      ? flowColumn(state, ofFlows.indexOf(feature), flow, mature)
      : headerColumn(log, chosen, HEADER_FEATURES.indexOf(feature.name as HeaderFeatureName)),
  );
  return { features, columns, flow, label, covers, mature };
}

const sameFeature = (a: Feature, b: Feature) =>
  a.name === b.name &&
  a.window?.low === b.window?.low &&
  a.window?.high === b.window?.high &&
  a.window?.saturate === b.window?.saturate;

/** The same rows, with only those of `features` that they have. */
export function withFeatures(rows: Rows, features: readonly Feature[]): Rows {
  const kept = features
    .map((wanted) => rows.features.findIndex((own) => sameFeature(own, wanted)))
    .filter((at) => at >= 0);
  return { ...rows, features: kept.map((at) => rows.features[at]), columns: kept.map((at) => rows.columns[at]) };
}

/** Leaves out the features that the task or the dataset cannot give. The dataset's head must reach n. */
export function rowsOf({ flows, source }: Dataset, task: Task, features: readonly Feature[]): Rows {
  const usable = features.filter(({ name }) => task.mode !== 'packet' || !isFlowFeature(name));
  return 'log' in source ? rowsFromLog(source.log, flows, task, usable) : withFeatures(source.ready, usable);
}

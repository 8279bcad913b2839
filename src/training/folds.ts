import { mix32 } from '../common/random.js';
import type { Dataset } from './dataset.js';

export const FOLDS = 4;

/**
 * Deals the flows into folds that share no connection. A capture stays whole if each of its classes has enough
 * captures to be in every fold; that also keeps what is peculiar to one recording from scoring.
 */
export function assignFolds({ labels, flows }: Dataset, seed: number): Uint8Array {
  const packetsByTrace = new Map<number, Map<number, number>>();
  flows.trace.forEach((trace, flow) => {
    const packets = packetsByTrace.get(trace) ?? new Map<number, number>();
    const label = flows.label[flow];
    packetsByTrace.set(trace, packets.set(label, (packets.get(label) ?? 0) + flows.packets[flow]));
  });
  const traceCounts = new Uint32Array(labels.length);
  for (const packets of packetsByTrace.values()) for (const label of packets.keys()) traceCounts[label]++;

  // Each trace goes to the fold that has the least of its classes.
  const salt = mix32(seed + 1);
  const loads = Array.from({ length: FOLDS }, () => new Float64Array(labels.length));
  const foldOfTrace = new Map<number, number>();
  for (const [trace, packets] of [...packetsByTrace].sort(([a], [b]) => mix32(a ^ salt) - mix32(b ^ salt))) {
    if ([...packets.keys()].some((label) => traceCounts[label] < FOLDS)) continue;
    const crowding = loads.map((load) => [...packets].reduce((sum, [label, own]) => sum + load[label] / own, 0));
    const first = foldOfTrace.size % FOLDS;
    const fold = crowding[first] === Math.min(...crowding) ? first : crowding.indexOf(Math.min(...crowding));
    for (const [label, own] of packets) loads[fold][label] += own;
    foldOfTrace.set(trace, fold);
  }
  return flows.label.map(
    (_, flow) => foldOfTrace.get(flows.trace[flow]) ?? mix32(flows.connection[flow] ^ salt) % FOLDS,
  );
}

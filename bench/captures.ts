// How fast captures become features: npx tsx bench/captures.ts CAPTURE_OR_FOLDER…
import { readCapture } from '../src/traffic/capture.js';
import { isFlowFeature } from '../src/traffic/features.js';
import { FlowFeatures } from '../src/traffic/flow-features.js';
import { FlowIndex } from '../src/traffic/flow-index.js';
import { Packet } from '../src/traffic/packet.js';
import { capturesAt } from '../src/training/labels/files.js';
import { allFeatures } from '../src/training/rows.js';

const paths = process.argv.slice(2).flatMap(capturesAt);
const features = allFeatures().filter(({ name }) => isFlowFeature(name));
const [packet, state] = [new Packet(), new FlowFeatures(features, 1024)];
const start = process.cpuUsage();
let packets = 0;
for (const path of paths) {
  const flows = new FlowIndex();
  await readCapture(path, console.error, (frame) => {
    packets++;
    if (packet.parse(frame) !== 'flow') return;
    const known = flows.size;
    const flow = flows.numberOf(packet.key);
    if (flow === known) state.start(flow, packet);
    else state.update(flow, packet);
  });
}
const { user, system } = process.cpuUsage(start);
const seconds = (user + system) / 1e6;
console.log(
  `${packets} packets in ${paths.length} files: ${seconds.toFixed(2)} CPU s, ${(packets / seconds / 1e6).toFixed(1)} million a second`,
);

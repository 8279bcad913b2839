// Reads a task and searches a grid in a fresh process, so that compiling the code counts. Prints the CPU seconds.
// It times what the scikit-learn script does: the captures of both lists, and the search without its last fit.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readLabels } from '../dist/training/labels.js';
import { readFlows } from '../dist/training/read-flows.js';
import { keepingFor, train } from '../dist/training/train.js';

const [task, options] = [process.argv[2], JSON.parse(process.argv[3])];

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** After the compiler's threads have finished with what came before. */
const startClock = () => sleep(200).then(cpuSeconds);

const lists = await Promise.all(
  ['train', 'test'].map((part) => readLabels(join(task, `${part}.csv`), {}, console.error)),
);
const read = (list) => readFlows(list, keepingFor(options), console.error);
let start = await startClock();
const parts = [await read(lists[0]), await read(lists[1])];
const result = {
  reading: cpuSeconds() - start,
  packets: parts[0].coverage.labelledPackets + parts[1].coverage.labelledPackets,
};
if (options.method) {
  start = await startClock();
  await train(parts[0].dataset, options, (share) => share < 1 && (result.search = cpuSeconds() - start));
}
console.log(JSON.stringify(result));

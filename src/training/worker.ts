import { workerData } from 'piscina';
import type { Call } from './crew.js';
import { type Setup, Workshop } from './workshop.js';

const workshop = new Workshop(workerData as Setup);

export default function run({ job, input }: Call): unknown {
  return workshop[job](input);
}

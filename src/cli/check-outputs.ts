import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { InputError } from '../common/errors.js';

type Paths = (string | undefined)[];

/** Finds a wrong output path before the work, not after it. */
export function checkOutputs(inputs: Paths, outputs: Paths): void {
  const taken = new Set(inputs.map((path) => path && resolve(path)));
  for (const path of outputs.filter((given) => given !== undefined)) {
    if (existsSync(path) && statSync(path).isDirectory())
      throw new InputError(`${path}: expected a file, found a folder`);
    if (taken.has(resolve(path))) throw new InputError(`${path}: expected inputs and outputs to be different files`);
    taken.add(resolve(path));
  }
}

import { availableParallelism } from 'node:os';
import { Option } from 'commander';
import { integerFrom } from './options.js';

/** Each thread holds a copy of the search's data, and a round of the search has few more candidates. */
const MAX_DEFAULT_THREADS = 8;

export function threadsOption(): Option {
  return new Option('--threads <n>', 'worker threads; the result does not depend on it')
    .argParser(integerFrom(1, 256))
    .default(Math.min(availableParallelism(), MAX_DEFAULT_THREADS));
}

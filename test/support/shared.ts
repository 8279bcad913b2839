import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

const folder = process.env.JEWEL_TEST_DATA ?? resolve(import.meta.dirname, '../../../shared');

/** The authors' forests and the real captures, which are not ours to ship. Tests that need them skip without. */
export const hasShared = existsSync(join(folder, 'models'));

export const shared = (path) => join(folder, path);

const wrapping = (high, low) => ({ high, low, saturate: false });

/** What `importForest` must be told about each published forest. */
export const PUBLISHED_FORESTS = {
  'jewel-unsw': { mode: 'joint', n: 3, tieTree: 2 },
  'flowrest-unibs': { mode: 'flow', n: 3, features: ['dst_port', 'len_max', 'len_total', 'ip_len', 'ack_count'] },
  'flowrest-unsw': { mode: 'flow', n: 3, windows: { duration: wrapping(31, 29), iat_max: wrapping(31, 27) } },
  'packet-unsw': { mode: 'packet' },
};

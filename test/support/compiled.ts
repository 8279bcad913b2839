// The programs that `npm run p4:compile` builds, and what it keeps of each in test/fixtures/compiled.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { packagePath } from '../../src/common/files.js';
import { importForest } from '../../src/forest/import.js';
import { fitProfile } from '../../src/pipeline/fit.js';
import { codeForest } from '../../src/pipeline/forest-code.js';
import { readProfile, SHIPPED_PROFILES } from '../../src/pipeline/profile.js';
import { PUBLISHED_FORESTS, shared } from './shared.js';

const PROFILES = packagePath('test/fixtures/profiles');

/** Between them, they reach the lines of p4/ that the shipped profiles do not. */
export const TEST_PROFILES = readdirSync(PROFILES).map((file) => basename(file, '.yaml'));
export const OWN_PROFILES = [...SHIPPED_PROFILES, ...TEST_PROFILES];

export const compiledPath = (name, file) => packagePath(`test/fixtures/compiled/${name}/${file}`);
export const readCompiled = (name, file) => JSON.parse(readFileSync(compiledPath(name, file), 'utf8'));

export async function publishedModel(name) {
  return (await importForest(shared(`models/${name}.sav`), PUBLISHED_FORESTS[name])).model;
}

/** A shipped profile, a test profile, the one fitted to a published forest, or a file. */
export async function profileNamed(name) {
  if (name in PUBLISHED_FORESTS) return fitProfile(codeForest(await publishedModel(name)));
  return readProfile(TEST_PROFILES.includes(name) ? join(PROFILES, `${name}.yaml`) : name);
}

/** Of an emitted program's P4. Comments and spacing do not count. */
export function sourceHash(files) {
  const hash = createHash('sha256');
  for (const [path, text] of files) {
    if (path.endsWith('.p4')) hash.update(`${path}\n${text.replace(/\/\/.*/g, '').replace(/\s+/g, ' ')}\n`);
  }
  return hash.digest('hex');
}

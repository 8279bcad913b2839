// Holds the project to what the real compiler made of its P4. `npm run p4:compile` refreshes the fixtures.
import { describe, expect, test } from 'vitest';
import { Schema } from '../../src/bfrt/schema.js';
import { ClassifierTables } from '../../src/pipeline/classifier-tables.js';
import { emitProgram } from '../../src/pipeline/emit-p4.js';
import { isRangeFeature } from '../../src/pipeline/feature-rows.js';
import { parseProfile, profileDocument } from '../../src/pipeline/profile.js';
import { chipProblems, estimateStages, tcamByTable } from '../../src/pipeline/resources.js';
import { describeProgram } from '../../src/softswitch/describe.js';
import { FEATURE_NAMES, isFlag, storedAs } from '../../src/traffic/features.js';
import { OWN_PROFILES, profileNamed, readCompiled, sourceHash } from '../support/compiled.js';
import { hasShared, PUBLISHED_FORESTS } from '../support/shared.js';
import { crcOf, CRCS } from './interpreter/externs.js';

const PUBLISHED = Object.keys(PUBLISHED_FORESTS);
const RECOMPILE = 'the fixture is out of date: run npm run p4:compile';

describe.each([...OWN_PROFILES, ...PUBLISHED])('%s', (name) => {
  const compiled = readCompiled(name, 'resources.json');
  const profile = parseProfile(compiled.profile, name);

  test('was compiled from today’s P4', async () => {
    expect(sourceHash(await emitProgram(profile)), RECOMPILE).toBe(compiled.sourceHash);
  });

  test.skipIf(!hasShared && PUBLISHED.includes(name))('was compiled from today’s profile', async () => {
    expect(profileDocument(await profileNamed(name)), RECOMPILE).toEqual(compiled.profile);
  });

  test('has each table’s TCAM predicted exactly, or over by one block', () => {
    const predicted = tcamByTable(profile);
    expect(Object.keys(predicted).sort()).toEqual(Object.keys(compiled.modelTcamByTable).sort());
    for (const [table, blocks] of Object.entries(predicted)) {
      expect(blocks - compiled.modelTcamByTable[table], table).toBeOneOf([0, 1]);
    }
  });

  test('is not refused, and has its stages predicted to within one', () => {
    expect(chipProblems(profile)).toEqual([]);
    expect(estimateStages(profile) - compiled.stages).toBeOneOf([-1, 0, 1]);
  });
});

describe.each(OWN_PROFILES)('the compiler’s output for %s', (name) => {
  const schema = Schema.from(readCompiled(name, 'bf-rt.json'), name);
  const assembly = readCompiled(name, 'assembly.json');

  test('tells the daemon the profile', async () => {
    const profile = await profileNamed(name);
    expect({ chip: profile.chip, ...ClassifierTables.in(schema).envelope }).toEqual(profile);
  });

  test('has the tables and digests that the software switch describes', async () => {
    const comparable = (items) =>
      Object.fromEntries(
        items
          .filter(({ type }) => type !== 'PortMetadata')
          .map((item) => [
            item.name,
            { ...item, id: 0, actions: item.actions?.map((action) => ({ ...action, id: 0 })) },
          ]),
      );
    const described = Schema.from(describeProgram(await profileNamed(name)), name);
    expect(comparable(described.tables)).toEqual(comparable(schema.tables));
    expect(comparable(described.digests)).toEqual(comparable(schema.digests));
  });

  test('starts every range key on a nibble, so that each entry takes one TCAM row', async () => {
    const ranged = (await profileNamed(name)).features.filter(isRangeFeature);
    const fields = new Set(assembly.rangeFields.map(({ field }) => field.split('.').at(-1)));
    expect([...fields].sort()).toEqual(ranged.map((feature) => feature.name).sort());
    for (const { fieldBit, containerBit } of assembly.rangeFields)
      expect([fieldBit % 4, containerBit % 4]).toEqual([0, 0]);
  });

  test('hashes the 5-tuple with the interpreter’s CRCs, in the interpreter’s order', () => {
    // The assembler's polynomials leave out the lowest term, and its offsets count from the last bit.
    const expected = Object.values(CRCS).map(({ polynomial, initial, xor }) => [polynomial >> 1n, initial, xor]);
    const offsets = {
      104: { 'addresses4.src': 72, 'addresses4.dst': 40, 'ports.src': 24, 'ports.dst': 8, 'ipv4.protocol': 0 },
      296: { 'ipv6.src': 168, 'ipv6.dst': 40, 'ports.src': 24, 'ports.dst': 8, 'ipv6.next_header': 0 },
    };
    const seen = new Set();
    for (const hash of assembly.hashes) {
      const [, polynomial, initial, xor, bits] = /^crc_rev\((\w+), (\w+), (\w+), (\d+),/.exec(hash);
      expect(expected).toContainEqual([polynomial, initial, xor].map(BigInt));
      for (const [, offset, field, piece = 0, slice = 0] of hash.matchAll(
        /(\d+): hdr\.jewel\.(\w+\.\w+)(?:\.(\d+)-\d+)?(?:\((\d+))?/g,
      )) {
        expect(offset - piece - slice, hash).toBe(offsets[bits][field]);
        seen.add(`${polynomial} ${bits} ${field}`);
      }
    }
    expect(seen.size).toBe(2 * 5 * ClassifierTables.in(schema).families.length);
  });
});

test('the interpreter’s CRCs give the standard check values', () => {
  const digits = Buffer.from('123456789');
  expect([crcOf(digits, CRCS.CRC16), crcOf(digits, CRCS.CRC32)]).toEqual([0xbb3dn, 0xcbf43926n]);
});

test('every feature and every number of trees has been compiled', async () => {
  const profiles = await Promise.all(OWN_PROFILES.map(profileNamed));
  const compiled = new Set(profiles.flatMap(({ features }) => features.map(({ name }) => name)));
  expect(FEATURE_NAMES.filter((name) => !isFlag(name) && !compiled.has(storedAs(name)))).toEqual([]);
  expect([...new Set(profiles.map(({ trees }) => trees))].sort()).toEqual([1, 2, 3, 4, 5]);
});

test('the authors’ Jewel forest takes at most 22 TCAM blocks and 10 stages, and the standard profile 45 blocks', () => {
  const { modelTcamBlocks, stages } = readCompiled('jewel-unsw', 'resources.json');
  expect(modelTcamBlocks).toBeLessThanOrEqual(22);
  expect(stages).toBeLessThanOrEqual(10);
  expect(readCompiled('standard', 'resources.json').modelTcamBlocks).toBeLessThanOrEqual(45);
});

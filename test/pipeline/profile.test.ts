import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../src/common/errors.js';
import { parseProfile, profileDocument, readProfile } from '../../src/pipeline/profile.js';
import { chipProblems } from '../../src/pipeline/resources.js';
import { scratchFolder } from '../support/cli.js';
import { OWN_PROFILES, profileNamed } from '../support/compiled.js';

const SMALL = { trees: 2, leaves: 100, slots: 1024, rules: { ipv4: 1024 }, features: { ip_len: null } };
const parse = (changes) => parseProfile({ ...SMALL, ...changes }, 'my.yaml');

describe('a profile', () => {
  test('has defaults for its chip, banks, IPv6, rows, code bits and shift', () => {
    expect(parse({ features: { iat_max: null, ttl: null } })).toEqual({
      ...SMALL,
      chip: 'tofino',
      banks: 2,
      rules: { ipv4: 1024, ipv6: 0 },
      tcpFlags: false,
      features: [
        { name: 'ttl', rows: 256, codeBits: [8, 8] },
        { name: 'iat_max', rows: 252, codeBits: [8, 8], window: { high: 31, low: 16, saturate: true } },
      ],
    });
  });

  test('keeps a mean as its total, and a flag as the flags byte', () => {
    const { features, tcpFlags } = parse({ features: { len_mean: null, syn: null } });
    expect([features.map(({ name }) => name), tcpFlags]).toEqual([['len_total'], true]);
  });

  test.each(OWN_PROFILES)('survives being written and read: %s', async (name) => {
    const profile = await profileNamed(name);
    expect(parseProfile(profileDocument(profile), name)).toEqual(profile);
  });

  test.each([
    [{ tres: 3 }, /"tres"/],
    [{ version: 2 }, /version: .*later Jewel/],
    [{ trees: 6 }, /trees: .*5/],
    [{ slots: 1000 }, /slots: expected a power of two/],
    [{ chip: 'tofino3' }, /chip: .*tofino2/],
    [{ features: { ip_length: null } }, /features: .*ip_length/],
    [{ features: { ttl: { rows: 10 } } }, /features.ttl: takes no rows/],
    [{ features: { ttl: { codeBits: 12 } } }, /features.ttl.codeBits: .*multiple of 8/],
    [{ features: { ttl: { codeBits: [8] } } }, /features.ttl: expected codeBits for each of 2 trees/],
    [{ features: { ttl: { codeBits: [8, 0] } } }, /tree 1 has no code bits/],
    [{ features: { ttl: { shift: 16 } } }, /only a time feature/],
    [{ features: { duration: { shift: 17 } } }, /features.duration.shift/],
    [{ features: { duration: { shift: 16, window: { high: 31, low: 16, saturate: true } } } }, /not both/],
    [{ features: { duration: { window: { high: 30, low: 18, saturate: true } } } }, /multiple of 4/],
    [{ features: { len_total: null, len_mean: null } }, /len_mean: shares its table/],
  ])('is refused with its file, field and cause: %j', (changes, message) => {
    expect(() => parse(changes)).toThrow(InputError);
    expect(() => parse(changes)).toThrow(new RegExp(`^my.yaml: .*${message.source}`));
  });

  test('may be saved with a byte order mark and CRLF', async () => {
    const path = join(scratchFolder(), 'my.yaml');
    writeFileSync(
      path,
      '\ufefftrees: 2\r\nleaves: 100\r\nslots: 1024\r\nrules:\r\n  ipv4: 1024\r\nfeatures:\r\n  ip_len:\r\n',
    );
    expect(await readProfile(path)).toEqual(parse({}));
  });

  test('that is neither shipped nor a file gets the shipped names', async () => {
    await expect(readProfile('standart')).rejects.toThrow(/no such file.*compact, standard, tofino2/);
  });
});

describe('a profile that cannot fit its chip says what runs out', () => {
  const wide = { ip_len: { codeBits: 256 }, dst_port: { codeBits: 256 }, ttl: { codeBits: 64 } };
  test.each([
    [{ leaves: 8192, features: { ip_len: { codeBits: 512 } } }, /TCAM blocks, and a tofino has 288/],
    [{ rules: { ipv4: 2 ** 20 } }, /SRAM blocks, and a tofino has 960/],
    [{ chip: 'tofino2', slots: 65536 }, /65536 slots in one register, and a tofino2 has 32768/],
    [{ features: wide }, /73 key bytes for one tree/],
  ])('%j', (changes, message) => {
    expect(chipProblems(parse(changes)).join('\n')).toMatch(message);
  });

  test('the Tofino 2 profile on a Tofino 1', async () => {
    const profile = { ...(await readProfile('tofino2')), chip: 'tofino' };
    expect(chipProblems(profile)).toEqual([expect.stringMatching(/stages, and a tofino has 12; use fewer/)]);
  });
});

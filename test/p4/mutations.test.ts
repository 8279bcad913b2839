// The differential test is only worth something if it can fail. Each mutant runs the scenario that the source passes there.
import { expect, test } from 'vitest';
import { emitProgram } from '../../src/pipeline/emit-p4.js';
import { profileNamed } from '../support/compiled.js';
import { checkAgainstAssembly } from './compiled-actions.js';
import { runScenario } from './scenario.js';
import { Mismatch, Twins } from './twins.js';

/** What goes wrong, the file, its text, the wrong text, and the profile if that is not `standard`. */
const MUTATIONS = [
  ['a lease outlives its last tick', 'slots', /meta.now >= lease.expires/g, 'meta.now > lease.expires'],
  ['the clock’s wrap goes unnoticed', 'slots', 'went_back = 1', 'went_back = 0'],
  ['a packet that claims nothing hides the wrap', 'slots', 'lease.expires = 0;', ''],
  ['the countdown wraps', 'slots', 'flow.remaining |-| 1', 'flow.remaining - 1'],
  ['a swap restarts finished flows', 'slots', 'flow.remaining != 0 && ', ''],
  ['finished flows count as takeovers', 'slots', 'unfinished != 0', 'true'],
  ['the predicate’s bits are swapped', 'metadata', 'JEWEL_CLAIMED 4', 'JEWEL_CLAIMED 2'],
  ['a total wraps', 'flow-features', 'value |+| meta.features.ip_len', 'value + meta.features.ip_len'],
  ['a duration wraps', 'flow-features', 'value |+| meta.gap', 'value + meta.gap'],
  ['a new flow inherits a verdict', 'classifier', 'verdicts.write(meta.slot, JEWEL_NO_CLASS);', ''],
  ['a later packet changes the verdict', 'classifier', 'stored == JEWEL_NO_CLASS', 'true'],
  ['the clock is one bit off', 'classifier', '[47:16]', '[46:15]'],
  ['flow features always come from bank 0', 'classifier', 'meta.JEWEL_FLOW_BANK = bank', 'meta.JEWEL_FLOW_BANK = 0'],
  ['cut packets are classified', 'classifier', 'from_parser.parser_err == PARSER_ERROR_OK && ', ''],
  ['the class is never initialised', 'parser', 'meta.class = JEWEL_NO_CLASS;', ''],
  ['an option is skipped', 'parser', '(4, 9): option4', '(4, 9): option3'],
  ['fragments are read as TCP', 'parser', '(0, JEWEL_PROTOCOL_TCP)', '(_, JEWEL_PROTOCOL_TCP)'],
  ['the slot comes from another hash', 'lookup', 'CRC16) slot_hash6', 'CRC32) slot_hash6'],
  ['an IPv6 length overflows', 'lookup', 'payload_len |+|', 'payload_len +'],
  ['UDP has a junk window', 'lookup', 'meta.features.tcp_window = 0;', ''],
  ['the checksum leaves out an option', 'deparser', 'hdr.option7.data,', ''],
  ['a digest swaps its ports', 'deparser', 'hdr.ports.src, hdr.ports.dst', 'hdr.ports.dst, hdr.ports.src'],
  ['a marked packet has two checksums', 'policy', 'hdr.old_checksum.setInvalid();', ''],
  ['the wrong tree breaks a tie', 'vote', 'else { class = votes.tree0; }', 'else { class = votes.tree2; }'],
  ['five trees miss a majority', 'vote', 'JEWEL_AGREE(2, 3) && JEWEL_AGREE(2, 4)', 'false', 'five-trees'],
  ['a flag is counted from the wrong bit', 'lookup', 'flags[6:6]', 'flags[7:7]', 'counts'],
];

async function mutant(file, right, wrong, name) {
  const profile = await profileNamed(name);
  const files = await emitProgram(profile);
  const path = `classifier/${file}.p4`;
  expect(files.get(path)).toMatch(right);
  return new Twins(profile, files.set(path, files.get(path).replace(right, wrong)), name);
}

test.for(MUTATIONS)('the software switch disagrees when %s', async ([, file, right, wrong, name = 'standard']) => {
  const twins = await mutant(file, right, wrong, name);
  expect(() => runScenario(twins)).toThrow(Mismatch);
});

test('the assembly disagrees when the source’s comparisons change places', async () => {
  const twins = await mutant('slots', 'predicate(JEWEL_MINE, true)', 'predicate(true, JEWEL_MINE)', 'standard');
  checkAgainstAssembly(twins.chip, 'standard');
  expect(() => runScenario(twins)).toThrow(/the assembly of .*seize/);
});

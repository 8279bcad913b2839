import { isDeepStrictEqual, inspect } from 'node:util';
import { Schema } from '../../src/bfrt/schema.js';
import { tupleFields } from '../../src/pipeline/flow-entries.js';
import { counterIndex } from '../../src/pipeline/names.js';
import { DROPPED } from '../../src/softswitch/data-plane.js';
import { SoftDevice } from '../../src/softswitch/device.js';
import { TICK_SHIFT } from '../../src/traffic/clock.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { readCompiled } from '../support/compiled.js';
import { Chip } from './interpreter/chip.js';

export class Mismatch extends Error {}

export function expectSame(what, actual, expected) {
  if (!isDeepStrictEqual(actual, expected))
    throw new Mismatch(`${what}: ${inspect(actual)} is not ${inspect(expected)}`);
}

/** The P4 source in the interpreter, and the software switch with the compiler's tables. They must behave as one. */
export class Twins {
  packets = 0;

  /** Without the name of a compiled fixture, the software switch describes the tables itself. */
  constructor(profile, files, fixture) {
    this.chip = new Chip(files, profile.chip);
    this.device = fixture
      ? new SoftDevice(Schema.from(readCompiled(fixture, 'bf-rt.json'), fixture))
      : SoftDevice.forProfile(profile);
    this.classifier = this.device.classifier;
    this.cellTables = this.device.schema.tables.filter(({ type }) => type === 'Register' || type === 'Counter');
  }

  write(updates) {
    this.device.write(updates);
    this.chip.write(updates);
  }

  /** Throws a Mismatch at the first difference, and otherwise returns the software switch's outcome. */
  send({ bytes, ticks, wireLength }, port) {
    const nanoseconds = (BigInt(ticks) << BigInt(TICK_SHIFT)) + BigInt(this.packets++ % 2 ** TICK_SHIFT);
    const p4 = this.chip.process({ bytes, wireLength, nanoseconds, port });
    const frame = ethernetFrame(Buffer.from(bytes), ticks, wireLength);
    const outcome = this.device.plane.process(frame, port);

    const where = `packet ${this.packets} (${bytes.toString('hex')})`;
    expectSame(`${where}: port`, p4.port ?? DROPPED, outcome.port);
    expectSame(`${where}: bytes`, p4.bytes.toString('hex'), frame.bytes.toString('hex'));
    expectSame(`${where}: digests`, p4.digests, outcome.sendsDigest ? [this.#digestOf(outcome)] : []);
    for (const table of this.cellTables) {
      // Wherever either of the two may have written.
      const own = table.type === 'Register' ? outcome.slot : counterIndex(outcome.path, outcome.classId) % table.size;
      for (const index of new Set([own, p4.accesses.get(table.name) ?? own])) {
        const cell = this.chip.objects.get(table.name).peek(outcome.pipe, index);
        expectSame(`${where}: ${table.name}[${index}]`, cell, this.#softCell(table, outcome.pipe, index));
      }
    }
    return outcome;
  }

  #digestOf({ classId, path, slot }) {
    const { key } = this.device.plane.packet;
    const fields = { ...tupleFields(key), class: BigInt(classId), path: BigInt(path), slot: BigInt(slot) };
    return { name: this.classifier.digest(key.family).name, fields };
  }

  #softCell({ name, keys }, pipe, index) {
    const entry = { key: { [keys[0].name]: BigInt(index) } };
    const [{ data }] = this.device.table(name).read({ entry, pipe, fromHardware: true });
    return Object.fromEntries(Object.entries(data).map(([field, value]) => [field, [value].flat()[0]]));
  }
}

// Runs the source text of a TNA program's ingress, one packet at a time.
import { readFileSync } from 'node:fs';
import peggy from 'peggy';
import { seededRandom } from '../../../src/common/random.js';
import { callAction, create, evaluate, execute, isTrue, nested, withArguments } from './evaluate.js';
import { EXTERNS, PacketIn, PacketOut, PacketTooShort } from './externs.js';
import { preprocess } from './preprocess.js';
import { Table } from './table.js';
import { Bits, operate } from './values.js';

const beside = (file) => readFileSync(new URL(file, import.meta.url), 'utf8');
const grammar = peggy.generate(beside('p4.peggy'), { allowedStartRules: ['Program', 'Condition'] });
const architecture = beside('architecture.p4');

const PARSER_ERROR_PARTIAL_HDR = 2n;
const INTRINSIC_BYTES = { tofino: 16, tofino2: 32 };
const FCS_BYTES = 4;
const PIPES = [0, 1, 2, 3];

const enumeration = (...names) => Object.fromEntries(names.map((name) => [name, name]));

const BUILT_IN = {
  true: true,
  false: false,
  min: (a, b) => operate('min', a, b),
  max: (a, b) => operate('max', a, b),
  NoAction: () => {},
  HashAlgorithm_t: enumeration('CRC16', 'CRC32'),
  CounterType_t: enumeration('PACKETS', 'PACKETS_AND_BYTES'),
};

function parse(files, target) {
  const withIncludes = new Map([...files, ['<core.p4>', ''], ['<tna.p4>', architecture], ['<t2na.p4>', architecture]]);
  const holds = (text) => isTrue(evaluate(grammar.parse(text, { startRule: 'Condition' }), {}));
  return grammar.parse(preprocess(withIncludes, 'jewel.p4', { __TARGET_TOFINO__: target === 'tofino' ? 1 : 2 }, holds));
}

function runStates(members, scope) {
  for (let name = 'start'; name !== 'accept';) {
    const { body, keys, cases } = members.find((member) => member.kind === 'state' && member.name === name);
    for (const statement of body) execute(statement, scope);
    const selected = keys.map((key) => evaluate(key, scope));
    const matches = (value, at) => !value || operate('==', selected[at], evaluate(value, scope));
    name = cases.find(({ values }) => values.every(matches)).state;
  }
}

export class Chip {
  /** Tables and externs, by the names that the compiler gives them. */
  objects = new Map();
  /** The packet on its way through. */
  current;
  onRegisterAction = () => {};

  /** Whatever P4 leaves undefined holds junk, drawn from `seed`. */
  constructor(files, target, seed = 1) {
    const random = seededRandom(seed);
    const declarations = parse(files, target);
    this.target = target;
    this.globals = { ...BUILT_IN, $junk: () => BigInt(Math.floor(random() * 2 ** 32)) };
    for (const declaration of declarations) this.globals[declaration.name] = declaration;
    const pipeline = declarations.find(({ type }) => type?.name === 'Pipeline');
    [this.parser, this.ingress, this.deparser] = pipeline.args
      .slice(0, 3)
      .map(({ of: { name } }) => this.#instantiate(this.globals[name], `${pipeline.name}.${name}`));
  }

  /** Takes updates as the daemon sends them. */
  write(updates) {
    for (const update of updates) {
      const object = this.objects.get(update.table.name);
      if (!object.poke) object.write(update);
      else {
        const { key, data } = update.entry;
        for (const pipe of update.pipe === undefined ? PIPES : [update.pipe]) {
          object.poke(pipe, Number(key.$REGISTER_INDEX), data);
        }
      }
    }
  }

  /** The port is undefined for a dropped packet. `accesses` has the index that each register and counter saw. */
  process({ bytes, wireLength, nanoseconds, port }) {
    const types = this.ingress.params.map(({ type }) => type);
    const [hdr, meta] = types.slice(0, 2).map((type) => create(type, this.globals));
    const [intrinsic, fromParser, forDeparser, forTm] = types
      .slice(2)
      .map((type) => create(type, this.globals, () => 0n));
    this.current = { pipe: port >> 7, length: wireLength + FCS_BYTES, meta, accesses: new Map(), digests: [] };

    const prefix = Buffer.alloc(INTRINSIC_BYTES[this.target]);
    prefix.writeUInt16BE(port);
    const input = new PacketIn(Buffer.concat([prefix, bytes]));
    fromParser.fields.global_tstamp = new Bits(48, nanoseconds);
    try {
      this.parser.apply(input, hdr, meta, intrinsic);
    } catch (error) {
      if (!(error instanceof PacketTooShort)) throw error;
      fromParser.fields.parser_err = new Bits(16, PARSER_ERROR_PARTIAL_HDR);
    }

    // The output port is invalid until something assigns it.
    const invalidPort = forTm.fields.ucast_egress_port;
    this.ingress.apply(hdr, meta, intrinsic, fromParser, forDeparser, forTm);
    const output = new PacketOut();
    this.deparser.apply(output, hdr, meta, forDeparser);
    const { ucast_egress_port: outPort, bypass_egress: bypass } = forTm.fields;
    if (!bypass.value) throw new Error('the interpreter has no egress');
    const dropped = outPort === invalidPort || forDeparser.fields.drop_ctl.value & 1n;
    const { digests, accesses } = this.current;
    return {
      port: dropped ? undefined : Number(outPort.value),
      bytes: Buffer.concat([...output.parts, input.rest]),
      digests,
      accesses,
    };
  }

  #instantiate({ kind, params, members }, path) {
    const scope = nested(this.globals);
    for (const member of members.filter((candidate) => ['action', 'table', 'instance'].includes(candidate.kind))) {
      scope[member.name] = this.#build(member, scope, `${path}.${member.name}`);
      this.objects.set(`${path}.${member.name}`, scope[member.name]);
    }
    const variables = members.filter((member) => member.kind === 'variable');
    const body = members.find((member) => member.kind === 'apply')?.body;
    const run = () => {
      for (const variable of variables) execute(variable, scope);
      if (kind === 'parser') runStates(members, scope);
      else execute(body, scope);
    };
    return { params, apply: (...values) => withArguments(params, values, scope, run) };
  }

  #build(member, scope, path) {
    if (member.kind === 'table') return new Table(member, scope);
    if (member.kind === 'action') {
      return Object.assign((...values) => callAction(member, values, scope), { params: member.params });
    }
    const { type, method } = member;
    if (!(type.name in EXTERNS)) return this.#instantiate(this.globals[type.name], path);
    const args = member.args.map((arg) => evaluate(arg, scope));
    return new EXTERNS[type.name]({ path, types: type.args, args, method, scope, chip: this });
  }
}

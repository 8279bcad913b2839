// Runs the instructions that the compiler wrote for a register action, as its assembler defines them.
import { maskOf } from './interpreter/values.js';

const COMPARISONS = {
  equ: (sum) => sum === 0n,
  neq: (sum) => sum !== 0n,
  'grt.u': (sum) => sum > 0n,
  'geq.u': (sum) => sum >= 0n,
  'lss.u': (sum) => sum < 0n,
  'leq.u': (sum) => sum <= 0n,
};

/** Only the unsigned instructions: a signed one is an error. */
const OPERATIONS = {
  alu_a: (a) => a,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  saddu: (a, b, most) => (a + b > most ? most : a + b),
  ssubu: (a, b) => (a > b ? a - b : 0n),
  minu: (a, b) => (a < b ? a : b),
  maxu: (a, b) => (a > b ? a : b),
};

/** Tofino 2 numbers the comparisons that Tofino 1 calls lo and hi. */
const comparisonIndex = (name) => Number(/(hi|1)$/.test(name));

/** `memory` and `inputs` are [lo, hi]. Returns the new memory and the output. */
export function runInstructions(instructions, { width, memory, inputs, parameter }) {
  const [lo, hi = 0n] = memory;
  const named = { lo, hi, mem_lo: lo, phv_lo: inputs[0], phv_hi: inputs[1], 'register_param(0)': parameter };
  const valueOf = (operand) => (operand[0] === '-' ? -valueOf(operand.slice(1)) : (named[operand] ?? BigInt(operand)));
  const compared = [false, false];
  const holds = (condition) => {
    const terms = condition.match(/!?cmp\w+/g).map((term) => compared[comparisonIndex(term)] !== (term[0] === '!'));
    return condition.includes('|') ? terms.some(Boolean) : terms.every(Boolean);
  };

  const written = { lo, hi };
  let output = 0n;
  for (const instruction of instructions) {
    const [, opcode, rest] = /^(\S+) (.*)/.exec(instruction);
    const operands = rest.split(', ');
    if (opcode in COMPARISONS) {
      const sum = operands.slice(1).reduce((total, operand) => total + valueOf(operand), 0n);
      compared[comparisonIndex(operands[0])] = COMPARISONS[opcode](sum);
      continue;
    }
    if (operands[0].includes('cmp') && !holds(operands.shift())) continue;
    if (opcode === 'output') {
      // The assembler's truth tables are 0xaaaa for the first comparison and 0xcccc for the second.
      const predicate = 1n << BigInt(2 * compared[1] + compared[0]);
      output = { predicate, mem_lo: lo, alu_lo: written.lo, alu_hi: written.hi }[operands.at(-1)];
    } else {
      const [a, b] = operands.slice(1).map(valueOf);
      written[operands[0]] = OPERATIONS[opcode](a, b, maskOf(width)) & maskOf(width);
    }
  }
  return { memory: [written.lo, written.hi].slice(0, memory.length), output };
}

// Picks what the tests need out of the Tofino compiler's output folder.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const DEBUG_TABLE = /^(Snapshot|DynHash)|DbgCnt$/;

const readJson = (folder: string, file: string) => JSON.parse(readFileSync(join(folder, file), 'utf8'));

export function withoutDebugTables(info: Buffer) {
  const json = JSON.parse(info.toString());
  return { ...json, tables: json.tables.filter((table) => !DEBUG_TABLE.test(table.table_type)) };
}

/** Blocks are counted over all stages. */
export function readResources(folder: string) {
  const stages = readJson(folder, 'pipe/logs/resources.json').resources.mau.mau_stages;
  const tcamUsers: string[] = stages.flatMap(({ tcams }) => tcams.tcams.map(({ usages }) => usages[0].used_by));
  const modelTcamByTable: Record<string, number> = {};
  for (const [, table] of tcamUsers.join('\n').matchAll(/\.forest\.(\w+)/g)) {
    modelTcamByTable[table] = (modelTcamByTable[table] ?? 0) + 1;
  }
  return {
    stages: 1 + stages.findLast((stage) => stage.logical_tables.ids.length > 0).stage_number,
    tcamBlocks: tcamUsers.length,
    sramBlocks: stages.reduce((sum, { rams }) => sum + rams.srams.length, 0),
    modelTcamBlocks: Object.values(modelTcamByTable).reduce((sum, blocks) => sum + blocks, 0),
    modelTcamByTable,
  };
}

/** Each section that starts with a line matching `head`, up to the next line that is indented no deeper. */
function sections(text: string, head: RegExp): [name: string, body: string][] {
  const pattern = new RegExp(`^( +)${head.source}.*\\n((?:\\1[ -].*\\n)*)`, 'gm');
  return [...text.matchAll(pattern)].map(([, , name, body]) => [name, body]);
}

/** The fields that reach a stateful ALU, by their offset: through a hash unit, or from one half of a crossbar group. */
function aluInputs(body: string): Record<number, string> {
  const hashed = [...body.matchAll(/^ +(\d+)\.\.\d+: (\S+)$/gm)].map(([, offset, field]) => [offset, field]);
  const crossbar = body.includes('data_bytemask') ? /exact group \d+: \{ (.*) \}/.exec(body)![1].split(', ') : [];
  const direct = crossbar.map((item) => item.split(': ')).map(([offset, field]) => [Number(offset) % 64, field]);
  return Object.fromEntries([...direct, ...hashed]);
}

function statefulAlu(body: string) {
  const [[, actions]] = sections(body, /(actions):/);
  const instructions = (lines: string) => [...lines.matchAll(/^ +- (.*)/gm)].map(([, instruction]) => instruction);
  return {
    width: Number(/format: \{ lo: (\d+)/.exec(body)![1]),
    inputs: aluInputs(body),
    actions: Object.fromEntries(sections(actions, /(\w+):/).map(([name, lines]) => [name, instructions(lines)])),
  };
}

/** Where the pieces of each field that a table matches by range lie in their containers. */
function rangeFields(assembly: string) {
  const fields = [...assembly.matchAll(/^ +(\S+): \{ type: range/gm)].map(([, field]) => field);
  const pieces = [...assembly.matchAll(/^ {2}(\S+?)(?:\.(\d+)-\d+)?: .*?\b([MD]?[BHW]\d+)(?:\((\d+))?/gm)];
  return pieces
    .filter(([, field]) => fields.includes(field))
    .map(([, field, fieldBit = 0, container, containerBit = 0]) => {
      return { field, fieldBit: Number(fieldBit), container, containerBit: Number(containerBit) };
    });
}

/** What the chip is told to do for the externs and the range keys. */
export function readAssembly(folder: string) {
  const assembly = readFileSync(join(folder, 'pipe/jewel.bfa'), 'utf8');
  const alus = sections(assembly, /stateful \S+\$salu\.(\S+):/);
  return {
    registers: Object.fromEntries(alus.map(([name, body]) => [name, statefulAlu(body)])),
    hashes: [...new Set(assembly.match(/crc\w*\(0x.*?\{ \}\)/g))],
    rangeFields: rangeFields(assembly),
  };
}

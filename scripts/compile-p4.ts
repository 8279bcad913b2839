// npm run p4:compile -- [--output FOLDER] [PROFILE…]
// Compiles and assembles profiles, prints what they take of the chip, and refreshes the fixtures of those that have any.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { readProgram } from '../src/bfrt/program.js';
import { messageOf } from '../src/common/errors.js';
import { writeOutput } from '../src/common/files.js';
import { compiledFolder, compilerArguments, emitProgram } from '../src/pipeline/emit-p4.js';
import { profileDocument } from '../src/pipeline/profile.js';
import { estimateStages, tcamBlocks } from '../src/pipeline/resources.js';
import { writeProgram } from '../src/pipeline/write-program.js';
import { compiledPath, OWN_PROFILES, profileNamed, sourceHash } from '../test/support/compiled.js';
import { hasShared, PUBLISHED_FORESTS } from '../test/support/shared.js';
import { readAssembly, readResources, withoutDebugTables } from './compiler-output.js';

const WITH_FIXTURES = [...OWN_PROFILES, ...(hasShared ? Object.keys(PUBLISHED_FORESTS) : [])];
/** Some builds of p4c lose the parser's match values, and say no more than this. */
const BROKEN_PARSER = "Can't match parser state due to previous match";

function findCompiler() {
  for (const command of ['bf-p4c', 'p4c']) {
    const { error, stdout } = spawnSync(command, ['--version'], { encoding: 'utf8' });
    if (!error) return { command, version: stdout.trim() };
  }
  throw new Error('expected bf-p4c, or p4c with the Tofino back end, on PATH');
}

function compile(command: string, args: string[], folder: string): void {
  // Only with -g does the compiler keep its assembly and its resource counts.
  const { status, stdout, stderr } = spawnSync(command, ['-g', ...args], { cwd: folder, encoding: 'utf8' });
  const log = stdout + stderr;
  if (log.includes(BROKEN_PARSER)) throw new Error(`this ${command} miscompiles parsers; see docs/sde.md`);
  if (status !== 0) throw new Error(`${command} failed in ${folder}:\n${log}`);
}

async function build(name: string, folder: string, compiler: ReturnType<typeof findCompiler>) {
  const profile = await profileNamed(name);
  const files = await emitProgram(profile);
  await writeProgram(folder, files);
  compile(compiler.command, compilerArguments(profile.chip), folder);
  const output = join(folder, compiledFolder(profile.chip));
  const { info } = await readProgram(output);
  const resources = readResources(output);

  const keep = (file: string, json: unknown, indent?: number) =>
    writeOutput(compiledPath(name, file), `${JSON.stringify(json, null, indent)}\n`);
  if (WITH_FIXTURES.includes(name)) {
    const origin = { compiler: compiler.version, sourceHash: sourceHash(files) };
    await keep('resources.json', { ...origin, ...resources, profile: profileDocument(profile) }, 1);
  }
  if (OWN_PROFILES.includes(name)) {
    await keep('bf-rt.json', withoutDebugTables(info));
    await keep('assembly.json', readAssembly(output), 1);
  }
  console.log(
    `${name}: ${resources.stages} stages (estimated ${estimateStages(profile)}), ` +
      `${resources.modelTcamBlocks} TCAM blocks for the model (estimated ${tcamBlocks(profile)}), ` +
      `${resources.tcamBlocks} in all, ${resources.sramBlocks} SRAM blocks`,
  );
}

const { values, positionals } = parseArgs({ options: { output: { type: 'string' } }, allowPositionals: true });
const compiler = findCompiler();
const root = values.output ?? mkdtempSync(join(tmpdir(), 'jewel-p4-'));
for (const name of positionals.length > 0 ? positionals : WITH_FIXTURES) {
  await build(name, join(root, basename(name, '.yaml')), compiler).catch((error) => {
    console.error(`${name}: ${messageOf(error)}`);
    process.exitCode = 1;
  });
}
if (!values.output && !process.exitCode) rmSync(root, { recursive: true });

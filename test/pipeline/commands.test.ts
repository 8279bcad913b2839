import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { formatModel } from '../../src/forest/model.js';
import { readProfile } from '../../src/pipeline/profile.js';
import { jewel, scratchFolder } from '../support/cli.js';
import { publishedModel, readCompiled, sourceHash } from '../support/compiled.js';
import { randomModel } from '../support/forests.js';
import { hasShared } from '../support/shared.js';

/** Runs commands in a folder of their own, which holds model.json. */
function workspace(model = randomModel(1)) {
  const cwd = scratchFolder();
  const path = (file) => join(cwd, file);
  writeFileSync(path('model.json'), formatModel(model));
  const run = (line) => jewel(line.split(' '), { cwd });
  const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout);
  return { cwd, path, run, json, read: (file) => readFileSync(path(file), 'utf8') };
}

describe('jewel p4', () => {
  test('writes the program that was compiled, and its profile', async () => {
    const { json, read, path } = workspace();
    const { files, tcamBlocks } = await json('p4 --profile standard -o new/out');
    const compiled = readCompiled('standard', 'resources.json');
    expect(sourceHash(files.map((file) => [file, read(`new/out/${file}`)]))).toBe(compiled.sourceHash);
    expect(tcamBlocks).toBe(compiled.modelTcamBlocks);
    expect(await readProfile(path('new/out/profile.yaml'))).toEqual(await readProfile('standard'));
  });

  test('sizes a profile that holds the model', async () => {
    const { run, json, path } = workspace();
    const { stdout } = await run('p4 --fit model.json --banks 2 --headroom 25 --chip tofino2 -o out');
    expect(stdout).toContain('--target tofino2 --arch t2na');
    expect(await readProfile(path('out/profile.yaml'))).toMatchObject({ chip: 'tofino2', banks: 2, trees: 3 });
    expect((await json('inspect model.json --profile out/profile.yaml')).profile.fits).toBe(true);
  });

  test('replaces its own files, and an edited one only when forced', async () => {
    const { run, read, path } = workspace();
    await run('p4 --profile standard -o out');
    writeFileSync(path('out/notes.txt'), 'mine');
    expect((await run('p4 --profile compact -o out')).status).toBe(0);
    appendFileSync(path('out/forwarding.p4'), '// mine');

    const refusal = await run('p4 --profile standard -o out');
    expect(refusal).toMatchObject({ status: 2, stderr: expect.stringMatching(/overwrite forwarding.p4, .*--force/) });
    expect(read('out/forwarding.p4')).toContain('// mine');
    expect(read('out/profile.yaml')).toContain('trees: 1');

    await run('p4 --profile standard -o out --force');
    expect(read('out/forwarding.p4')).not.toContain('// mine');
    expect(read('out/notes.txt')).toBe('mine');
  });

  test('does not overwrite another program’s file of the same name', async () => {
    const { run, path, cwd } = workspace();
    writeFileSync(path('ethernet.p4'), 'mine');
    expect((await run('p4 --profile compact -o .')).status).toBe(2);
    expect(readdirSync(cwd).sort()).toEqual(['ethernet.p4', 'model.json']);
  });

  test('regenerates from the folder’s edited profile, and leaves that as it is', async () => {
    const { run, read, path } = workspace();
    await run('p4 --profile compact -o out');
    const edited = `# mine\n${read('out/profile.yaml').replace('slots: 16384', 'slots: 1024')}`;
    writeFileSync(path('out/profile.yaml'), edited);
    expect((await run('p4 --profile out/profile.yaml -o out')).status).toBe(0);
    expect(read('out/classifier/profile.p4')).toContain('JEWEL_SLOTS 1024');
    expect(read('out/profile.yaml')).toBe(edited);
  });

  test.each([
    ['p4 -o out', /--profile or --fit/],
    ['p4 --profile compact --banks 1 -o out', /cannot be used with/],
    ['p4 --profile large.yaml -o out', /large.yaml: needs \d+ SRAM blocks/],
    ['p4 --profile compact -o model.json', /model.json.*(folder|directory)/],
  ])('refuses `%s`, and writes nothing', async (line, message) => {
    const { run, path } = workspace();
    writeFileSync(path('large.yaml'), '{trees: 1, leaves: 9, slots: 16, rules: {ipv4: 1000000}, features: {ttl: }}');
    expect(await run(line)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
    expect(existsSync(path('out'))).toBe(false);
  });
});

describe('jewel inspect', () => {
  test('says why a model does not fit a profile', async () => {
    const { run } = workspace();
    expect((await run('inspect model.json --profile standard')).stdout).toMatch(
      /joint model with n = 3[^]*Fits standard/,
    );
    expect((await run('inspect model.json --profile compact')).stdout).toMatch(
      /Does not fit compact:\n {2}the model has 3 trees; the pipeline has 1/,
    );
  });

  test.skipIf(!hasShared)('gives the compiler’s TCAM count for the authors’ forest', async () => {
    const { tcamBlocks, trees } = await workspace(await publishedModel('jewel-unsw')).json('inspect model.json');
    expect(tcamBlocks).toBe(readCompiled('jewel-unsw', 'resources.json').modelTcamBlocks);
    expect(trees.map(({ tree, leaves }) => [tree, leaves])).toEqual([2, 0, 1].map((tree) => [tree, 481]));
  });
});

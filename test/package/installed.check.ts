// Installs the package outside the checkout and uses it. JEWEL_PACKAGE names another source, such as a git URL.
import { execFile } from 'node:child_process';
import { copyFileSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startDemo } from '../support/background.js';
import { writeSyntheticCaptures } from '../support/captures.js';
import { ROOT } from '../support/cli.js';
import { apiClient, metricIn } from '../support/http.js';

const folder = mkdtempSync(join(tmpdir(), 'jewel package '));
const executable = join(folder, 'node_modules/.bin/jewel');
const run = async (command, args, cwd = folder) => (await promisify(execFile)(command, args, { cwd })).stdout;

async function pack() {
  await run('npm', ['pack', '--pack-destination', folder], ROOT);
  return `./${readdirSync(folder).find((file) => file.endsWith('.tgz'))}`;
}

beforeAll(async () => {
  writeFileSync(join(folder, 'package.json'), '{"type": "module"}');
  await run('npm', ['install', '--no-audit', '--prefer-offline', process.env.JEWEL_PACKAGE ?? (await pack())]);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('it has its licence and deployment files, and no tests or build caches', () => {
  const files = readdirSync(join(folder, 'node_modules/jewel'), { recursive: true });
  expect(files).toEqual(
    expect.arrayContaining([
      'LICENSE',
      'config/tofino.yaml',
      'deploy/systemd/jewel.service',
      'deploy/helm/jewel/templates/_helpers.tpl',
    ]),
  );
  expect(files.filter((file) => /^test\b|tsbuildinfo/.test(file))).toEqual([]);
});

test('jewel demo classifies, swaps, and serves every file of the status page', async () => {
  const demo = await startDemo([], { executable, cwd: folder });
  const api = apiClient(demo.url, demo.token);
  await expect.poll(async () => metricIn((await api('GET', '/metrics')).body, 'jewel_flow_rules')).toBeGreaterThan(0);
  expect((await api('PUT', 'switches/demo/model', { name: 'second' })).body).toMatchObject({ model: 'second' });
  const files = readdirSync(join(ROOT, 'src/page')).filter((file) => /\.(ts|css|svg)$/.test(file));
  for (const path of ['/', ...files.map((file) => `/page/${file.replace(/ts$/, 'js')}`)])
    expect((await api('GET', path)).status, path).toBe(200);
  expect(await demo.stop()).toBe(0);
});

test('jewel train makes a model, and jewel p4 a program for it', async () => {
  const list = writeSyntheticCaptures(join(folder, 'captures'), { packets: 5000 });
  await run(executable, [
    'train',
    list,
    '-o',
    'model.json',
    '--n',
    '3',
    '--trees',
    '1',
    '--leaves',
    '16',
    '--report',
    'report.html',
  ]);
  expect(JSON.parse(readFileSync(join(folder, 'model.json'), 'utf8')).labels).toContain('video');
  await run(executable, ['p4', '--fit', 'model.json', '-o', 'program']);
  expect(existsSync(join(folder, 'program/classifier/classifier.p4'))).toBe(true);
});

test('every command loads', async () => {
  const commands = (await run(executable, ['--help'])).split('Commands:')[1].match(/(?<=^ {2})(?!help|jewel)\w+/gm);
  expect(commands).toContain('serve');
  for (const command of commands) expect(await run(executable, [command, '--help'])).toContain(`jewel ${command}`);
});

test('a strict TypeScript program checks against the library, and runs', async () => {
  copyFileSync(join(import.meta.dirname, 'consumer.ts'), join(folder, 'consumer.ts'));
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  await run(join(ROOT, 'node_modules/.bin/tsc'), [...options, 'consumer.ts']);
  expect(JSON.parse(await run(process.execPath, ['consumer.js']))).toEqual({
    label: expect.any(String),
    tables: expect.arrayContaining([expect.stringMatching(/tree0$/)]),
    problems: [],
  });
});

import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeSyntheticCaptures } from '../support/captures.js';
import { JEWEL, ROOT, scratchFolder } from '../support/cli.js';
import { startProcess } from '../support/processes.js';
import { hasProgram } from '../support/programs.js';

const PAGES = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((file) => file.endsWith('.md'))
    .map((file) => `docs/${file}`),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const commandsOf = (page) => [...read(page).matchAll(/^```sh\n([^]*?)^```/gm)].map(([, block]) => block).join('');

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** With everything that it starts, in a process group of its own. */
function startShell(script, options) {
  const shell = startProcess('bash', ['-ec', script], { ...options, detached: true });
  onTestFinished(() => {
    if (shell.child.exitCode !== 0) process.kill(-shell.child.pid, 'SIGKILL');
  });
  return shell;
}

/** Runs commands in a folder with `jewel` on the path, and with train.csv and test.csv of synthetic traffic. */
async function run(script) {
  const folder = scratchFolder();
  for (const [seed, part] of ['train', 'test'].entries()) {
    const list = readFileSync(writeSyntheticCaptures(join(folder, part), { seed, packets: 8000 }), 'utf8');
    writeFileSync(join(folder, `${part}.csv`), list.replace(/^\w+\.pcap/gm, `${part}/$&`));
  }
  mkdirSync(join(folder, 'bin'));
  symlinkSync(JEWEL, join(folder, 'bin/jewel'));
  const env = { PATH: `${folder}/bin:${process.env.PATH}`, CLASS: 'flood', CAPTURE: 'test/flood.pcap' };
  const onFreePorts = script.replaceAll(':8470', `:${await freePort()}`).replaceAll(':50052', `:${await freePort()}`);
  const shell = startShell(`${onFreePorts}\necho finished`, { cwd: folder, env });
  await once(shell.child, 'exit');
  await shell.printed(/^finished$/m);
  return { output: shell.output, folder };
}

test.skipIf(!hasProgram('curl'))('the guide’s commands do what it says', async () => {
  const { output, folder } = await run(commandsOf('docs/guide.md'));
  const afterRestart = output.slice(output.lastIndexOf('{"status":"ready"}'));
  expect(afterRestart).toContain('"model":"second","previousModel":"model"');
  expect(afterRestart).toContain('{"flood":{"action":"drop","appliesTo":"verdicts"}}');
  expect(['report.html', 'pipeline/jewel.p4'].filter((file) => !existsSync(join(folder, file)))).toEqual([]);
});

test('the README’s commands run', async () => {
  const lines = commandsOf('README.md').split('\n');
  // `npm ci` and `npm test` are what brought us here.
  expect(lines.filter((line) => line.startsWith('npm')).map((line) => line.replace(/ *#.*/, ''))).toEqual([
    'npm ci && npm start',
    'npm ci && npm test',
    'npm link',
  ]);
  await startShell('npm start -- --listen 127.0.0.1:0', { cwd: ROOT }).printed(/Status page/);
  const { output } = await run(lines.filter((line) => line.startsWith('jewel')).join('\n'));
  expect(output).toMatch(/F1/);
});

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const anchors = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, path)) || (anchor && !anchors(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

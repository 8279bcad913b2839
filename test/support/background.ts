import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { JEWEL } from './cli.js';

/** Runs a program until the test ends. Resolves with the match once its output has `ready`. */
export function startProgram(command, args, ready, options = {}) {
  const child = spawn(command, args, options);
  const closed = once(child, 'close');
  const stop = async () => (child.kill(), (await closed)[0]);
  onTestFinished(async () => void (await stop()));
  let output = '';
  return new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        const match = ready.exec((output += text));
        if (match) resolve({ match, child, stop });
      });
    }
    closed.then(() => reject(new Error(`${command} ended:\n${output}`)), reject);
  });
}

/** `jewel demo` on a free port, with what it prints as its link. */
export async function startDemo(args = [], { executable = JEWEL, cwd = undefined } = {}) {
  const { match, stop } = await startProgram(
    process.execPath,
    [executable, 'demo', '--listen', '127.0.0.1:0', ...args],
    /((http:\S+)\/#token=(\S+))\n/,
    { cwd, env: { ...process.env, JEWEL_TOKEN: '' } },
  );
  const [, link, url, token] = match;
  return { link, url, token, stop };
}

import { onTestFinished } from 'vitest';
import { JEWEL } from './cli.js';
import { startProcess } from './processes.js';

/** A program that runs until the test ends. */
export function inBackground(program, args, options = {}) {
  const running = startProcess(program, args, options);
  onTestFinished(async () => void (await running.stop()));
  return running;
}

/** `jewel demo` on a free port, with what it prints as its link. */
export async function startDemo(args = [], { executable = JEWEL, cwd = undefined } = {}) {
  const { printed, stop } = inBackground(process.execPath, [executable, 'demo', '--listen', '127.0.0.1:0', ...args], {
    cwd,
    env: { JEWEL_TOKEN: '' },
  });
  const [, link, url, token] = await printed(/((http:\S+)\/#token=(\S+))\n/);
  return { link, url, token, stop };
}

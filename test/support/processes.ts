import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';

const JEWEL = resolve(import.meta.dirname, '../../bin/jewel.js');

/** A command that runs until it is stopped. The caller must stop it. */
export function startProcess(program, args, options = {}) {
  const child = spawn(program, args, { ...options, env: { ...process.env, ...options.env } });
  const closed = once(child, 'close');
  const running = {
    child,
    output: '',
    /** The first match in what it has printed or will print. */
    async printed(pattern) {
      for (let ended = false; !pattern.test(running.output);) {
        if (ended) throw new Error(`it ended without printing ${pattern}:\n${running.output}`);
        ended = await Promise.race([once(child, 'output').then(() => false), closed.then(() => true)]);
      }
      return pattern.exec(running.output);
    },
    /** Returns the exit status. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      running.output += text;
      child.emit('output');
    });
  }
  return running;
}

export const startJewel = (args, options?) => startProcess(process.execPath, [JEWEL, ...args], options);

export const urlOfDaemon = async (running) => (await running.printed(/"url":"(.+?)"/))[1];
export const addressOfSwitch = async (running) => (await running.printed(/listens on (\S+)\./))[1];

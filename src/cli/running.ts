// What the commands that run until stopped share.
import { setFlagsFromString } from 'node:v8';
import { type Command, InvalidArgumentError } from 'commander';
import { type Logger, pino } from 'pino';
import { InputError } from '../common/errors.js';
import { addressSchema, isLoopback } from '../control/settings/values.js';
import { type Recording, captureRecording } from '../softswitch/replay.js';
import { openCapture } from '../traffic/capture.js';
import { numberFrom, warn } from './options.js';

const DEFAULT_PACKETS_PER_SECOND = 5000;

export function hostAndPort(text: string): string {
  if (!addressSchema.safeParse(text).success) throw new InvalidArgumentError('Expected HOST:PORT.');
  return text;
}

/** Aborts at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopping.abort());
  return stopping.signal;
}

/**
 * Node keeps each finished gRPC call until a full collection, so a collection of young objects takes as long as
 * the calls since the last one. Starting it when a tenth of their space is used, not four fifths, shortens it to match.
 */
export function shortenPauses(): void {
  setFlagsFromString('--minor-gc-task-trigger=10');
}

/** JSON lines on standard error. If that fills up or closes, the daemon carries on. */
export function createLog(): Logger {
  process.stderr.on('error', () => {});
  const formatters = { level: (level: string) => ({ level }) };
  return pino({ base: undefined, formatters, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
}

/** Looks at the start of each file now, so that a wrong one is refused before anything runs. */
export async function checkedRecordings(paths: string[]): Promise<Recording[]> {
  for (const path of paths) {
    for await (const cursor of openCapture(path, () => {})) if (cursor.next()) break;
  }
  return paths.map((path) => captureRecording(path, warn));
}

export interface SoftSwitchOptions {
  listen: string;
  allowPlaintext?: boolean;
  replay?: string[];
  rate: number;
  loop?: boolean;
}

/** The options of the commands that run a software switch, less `--listen`. */
export function withSoftSwitchOptions(command: Command): Command {
  return command
    .option('--replay <captures...>', 'send these captures through the switch')
    .option(
      '--rate <packets>',
      'packets per second; 0 for as fast as they go',
      numberFrom(0, 1e9),
      DEFAULT_PACKETS_PER_SECOND,
    )
    .option('--loop', 'start the captures again at their end')
    .option('--allow-plaintext', 'allow an address that other hosts can reach')
    .hook('preAction', () => {
      const { listen, allowPlaintext } = command.opts<SoftSwitchOptions>();
      if (isLoopback(listen) || allowPlaintext) return;
      throw new InputError(
        `--listen: ${listen} is not a loopback address, and this command has no TLS; add --allow-plaintext`,
      );
    });
}

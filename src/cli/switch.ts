import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { messageOf } from '../common/errors.js';
import { readModel } from '../forest/model.js';
import { fitProfile } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import { DEFAULT_PROFILE, readProfile } from '../pipeline/profile.js';
import { softwareProgram } from '../softswitch/device.js';
import { replay, syntheticRecording, untilInferring } from '../softswitch/replay.js';
import { SoftSwitch } from '../softswitch/soft-switch.js';
import { examples } from './options.js';
import {
  checkedRecordings,
  hostAndPort,
  type SoftSwitchOptions,
  stopSignal,
  withSoftSwitchOptions,
} from './running.js';

interface Options extends SoftSwitchOptions {
  profile: string;
  fit?: string;
  empty?: boolean;
  synthetic?: boolean;
}

async function run(options: Options): Promise<void> {
  const { listen, fit, rate, loop } = options;
  const signal = stopSignal();
  const stopped = once(signal, 'abort');
  const profile = fit ? fitProfile(codeForest(await readModel(fit)), { banks: 2 }) : await readProfile(options.profile);
  const recordings = options.synthetic ? [syntheticRecording(1)] : await checkedRecordings(options.replay ?? []);
  const target = new SoftSwitch(options.empty ? undefined : softwareProgram(profile), profile.chip);
  const port = await target.listen(listen).catch((error) => {
    throw new Error(`cannot listen on ${listen}: ${messageOf(error)}`);
  });
  try {
    console.error(`The software switch listens on ${listen.replace(/\d+$/, String(port))}.`);
    if (recordings.length > 0) {
      console.error('Traffic enters port 1/0 once a client has switched inference on.');
      await untilInferring(target, signal);
      const startMs = performance.now();
      const packets = await replay(target, recordings, { packetsPerSecond: rate, loop, signal });
      console.error(`Replayed ${packets} packets in ${((performance.now() - startMs) / 1000).toFixed(3)} s.`);
    }
    await stopped;
  } finally {
    target.stop();
  }
}

export function define(command: Command): void {
  withSoftSwitchOptions(command)
    .option('--listen <host:port>', 'where to serve BF Runtime', hostAndPort, '127.0.0.1:50052')
    .option('--profile <profile>', 'start with the program for this profile: a shipped name or a file', DEFAULT_PROFILE)
    .addOption(new Option('--fit <model>', 'start with a two-bank program sized for this model').conflicts('profile'))
    .addOption(new Option('--empty', 'start without a program, until a client pushes one').conflicts('fit'))
    .addOption(new Option('--synthetic', 'send endless synthetic traffic through the switch').conflicts('replay'))
    .addHelpText('after', examples('jewel switch --listen 127.0.0.1:50052 --replay monday.pcap'))
    .action(run);
}

import { on, once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { type Service, startService } from '../api/service.js';
import { packagePath } from '../common/files.js';
import { DEFAULT_LISTEN } from '../control/settings/config-schema.js';
import { loadConfig } from '../control/settings/config.js';
import { type Model, readModel } from '../forest/model.js';
import { fitProblems, fitProfile } from '../pipeline/fit.js';
import { codeForest } from '../pipeline/forest-code.js';
import { DEFAULT_PROFILE, type Profile, readProfile } from '../pipeline/profile.js';
import { softwareProgram } from '../softswitch/device.js';
import { replay, syntheticRecording } from '../softswitch/replay.js';
import { SoftSwitch } from '../softswitch/soft-switch.js';
import { examples } from './options.js';
import {
  checkedRecordings,
  createLog,
  hostAndPort,
  type SoftSwitchOptions,
  stopSignal,
  withSoftSwitchOptions,
} from './running.js';

const SWITCH_ID = 'demo';
/** Short, so that one can watch rules age out. */
const RULE_TIMEOUT = '20s';
const BUILT_IN = ['first', 'second'];
const builtInPath = (name: string) => packagePath(`config/demo/${name}.json`);

interface Options extends SoftSwitchOptions {
  model?: string;
  verdictLog?: string;
}

/** The default profile, unless the model needs another. */
async function profileFor(model: Model): Promise<Profile> {
  const standard = await readProfile(DEFAULT_PROFILE);
  const code = codeForest(model);
  return fitProblems(code, standard).length === 0 ? standard : fitProfile(code, { banks: 2, headroom: 0.25 });
}

function demoConfig({ listen, allowPlaintext, verdictLog }: Options, model: string, port: number) {
  const ports = ['1/0', '2/0', '3/0'].map((name) => ({ name, speed: '100G', fec: 'rs' }));
  const timeouts = { rule: RULE_TIMEOUT };
  const demo = {
    id: SWITCH_ID,
    address: `127.0.0.1:${port}`,
    model: resolve(model),
    ports,
    forwarding: { pairs: [['1/0', '2/0']] },
    timeouts,
  };
  const log = verdictLog && { verdictLog: { file: resolve(verdictLog) } };
  return { stateFolder: '.', logLevel: 'warn', ...log, api: { listen, allowPlaintext }, switches: [demo] };
}

/** Stores the built-in models that fit, and returns the name of one to swap to. */
async function offerModels({ daemon }: Service, profile: Profile): Promise<string | undefined> {
  const { models } = daemon.services;
  const { active } = daemon.get(SWITCH_ID).record.state;
  for (const name of BUILT_IN.filter((candidate) => !models.find(candidate))) {
    const model = await readModel(builtInPath(name));
    if (fitProblems(codeForest(model), profile).length === 0) await models.put(name, model);
  }
  return models.list().findLast(({ name }) => name !== active)?.name;
}

function welcome({ url, daemon }: Service, traffic: string, other: string | undefined): string {
  // The user's own token is a secret that they have already.
  const token = process.env.JEWEL_TOKEN ? undefined : daemon.tokens[0].secret;
  const curl = (path: string) => `curl -H "Authorization: Bearer ${token ?? '$JEWEL_TOKEN'}" ${url}/api/v1/${path}`;
  const swap = (name: string) => `  ${curl(`switches/${SWITCH_ID}/model`)} -X PUT -d '{"name":"${name}"}'`;
  return [
    `Jewel is classifying ${traffic} on a software switch.`,
    '',
    `Status page  ${url}/${token ? `#token=${token}` : ''}`,
    `Metrics      ${url}/metrics`,
    '',
    'List classified flows:',
    `  ${curl(`switches/${SWITCH_ID}/flows`)}`,
    ...(other
      ? ['Swap to another model under traffic:', swap(other)]
      : ['Store a model and swap to it:', `  ${curl('models/mine')} -T mine.json`, swap('mine')]),
    '',
    'Ctrl-C stops it.',
  ].join('\n');
}

async function untilConnected({ daemon }: Service): Promise<void> {
  const target = daemon.get(SWITCH_ID);
  const changes = on(daemon.services.events, 'event');
  while (target.condition.state === 'connecting') await changes.next();
  await changes.return?.();
  if (target.condition.state !== 'ready') throw new Error(target.condition.problems.join('; '));
}

async function run(options: Options): Promise<void> {
  const signal = stopSignal();
  const stopped = once(signal, 'abort');
  const model = options.model ?? builtInPath(BUILT_IN[0]);
  const profile = await profileFor(await readModel(model));
  const recordings = options.replay ? await checkedRecordings(options.replay) : [syntheticRecording(1)];

  const target = new SoftSwitch(softwareProgram(profile));
  const folder = await mkdtemp(join(tmpdir(), 'jewel-demo-'));
  let service: Service | undefined;
  try {
    const document = demoConfig(options, model, await target.listen('127.0.0.1:0'));
    service = await startService(await loadConfig(document, 'the demo', folder), createLog());
    await untilConnected(service);
    const traffic = options.replay
      ? `${options.replay.length} capture${options.replay.length > 1 ? 's' : ''}`
      : 'synthetic traffic';
    console.log(welcome(service, traffic, await offerModels(service, profile)));
    const packets = await replay(target, recordings, { packetsPerSecond: options.rate, loop: options.loop, signal });
    if (!signal.aborted) console.error(`Replayed ${packets} packets. Their rules age out after ${RULE_TIMEOUT}.`);
    await stopped;
  } finally {
    await service?.stop();
    target.stop();
    await rm(folder, { recursive: true, force: true });
  }
}

export function define(command: Command): void {
  withSoftSwitchOptions(command)
    .option('--listen <host:port>', 'where to serve the API and the status page', hostAndPort, DEFAULT_LISTEN)
    .option('--model <file>', 'start with this model instead of the built-in one')
    .option('--verdict-log <file>', 'append each verdict to this file, as JSON lines')
    .addHelpText('after', examples('jewel demo', 'jewel demo --model model.json --replay monday.pcap tuesday.pcap'))
    .action(run);
}

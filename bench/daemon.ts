// The daemon against `jewel switch`, each in a process of its own.
import { setTimeout as sleep } from 'node:timers/promises';
import { BfrtClient } from '../src/bfrt/client.js';
import { ruleEntry } from '../src/pipeline/flow-entries.js';
import { readProfile } from '../src/pipeline/profile.js';
import { FlowKey } from '../src/traffic/flow-key.js';
import { writeSyntheticCaptures } from '../test/support/captures.js';
import { randomModel } from '../test/support/forests.js';
import { freshSeed, inLab, median, memoryMb, timeMs } from './lab.js';

/** Long enough for the daemon to empty the idle bank. */
const PAUSE_MS = 1700;

async function startWithModels(lab, { models, swapProfile }) {
  const { address } = await lab.startProfile(swapProfile);
  const daemon = await lab.startDaemon(address, models[0]);
  const succeed = async (...request) => {
    const { status, body } = await daemon.api(...request);
    if (status >= 300) throw new Error(body.detail);
  };
  const uploads = [];
  for (const [index, model] of models.entries())
    uploads.push(await timeMs(() => succeed('PUT', `models/m${index}`, model)));
  let turn = 0;
  const timeSwaps = async (count, pauseMs) => {
    const times = [];
    while (times.length < count) {
      await sleep(pauseMs);
      times.push(await timeMs(() => succeed('PUT', 'switches/s/model', { name: `m${++turn % models.length}` })));
    }
    return times;
  };
  return { daemon, succeed, uploads, timeSwaps };
}

/** Three models in turn, so that the idle bank never holds the next one. Swaps are timed to the answer, after the flip. */
export const swaps = ({ models, swapProfile }) =>
  inLab(async (lab) => {
    const start = (within) => startWithModels(within, { models, swapProfile });
    const firsts = [];
    while (firsts.length < 5) firsts.push(...(await inLab(async (own) => (await start(own)).timeSwaps(1, PAUSE_MS))));
    const { daemon, succeed, uploads, timeSwaps } = await start(lab);
    const spaced = await timeSwaps(9, PAUSE_MS);
    const backToBack = await timeSwaps(9, 0);
    return [
      { what: 'store a model', ms: median(uploads) },
      { what: 'swap, the first after a start, median of 5', ms: median(firsts) },
      { what: 'swap, median of 9', ms: median(spaced) },
      { what: 'swap, back to back', ms: median(backToBack), peakMb: memoryMb(daemon) },
      { what: 'roll back', ms: await timeMs(() => succeed('POST', 'switches/s/rollback')) },
      {
        what: 'set a policy',
        ms: await timeMs(() =>
          succeed('PUT', 'switches/s/policy', { [models[0].labels[0]]: { action: 'drop', appliesTo: 'all' } }),
        ),
      },
      {
        what: 'set targets',
        ms: await timeMs(() =>
          succeed(
            'PUT',
            'switches/s/targets',
            Array.from({ length: 250 }, (_, dstPort) => ({ dstPort })),
          ),
        ),
      },
    ];
  });

const restartWith = (model, count) =>
  inLab(async (lab) => {
    const { address, classifier } = await lab.startProfile(await readProfile('standard'));
    await (await lab.startDaemon(address, model)).stop();
    const client = Object.assign(new BfrtClient({ address }), { programName: 'jewel' });
    const key = FlowKey.of({ src: '10.0.0.0', dst: '192.0.2.1', srcPort: 1, dstPort: 443, protocol: 6 });
    const first = freshSeed();
    const entries = Array.from(
      { length: count },
      (_, index) => ((key.words[2] = first + index), ruleEntry(key, 1, 300_000)),
    );
    await client.write(entries.map((entry) => ({ type: 'INSERT', table: classifier.rules(4), entry })));
    client.close();
    let daemon;
    const ms = await timeMs(async () => (daemon = await lab.startDaemon(address, model)));
    if ((await daemon.metric('jewel_flow_rules')) !== count) throw new Error('the daemon did not keep the rules');
    const rules = `${count.toLocaleString('en')} rules`;
    return [
      { what: `process start to ready, with ${rules}`, ms, peakMb: memoryMb(daemon) },
      {
        what: `a page of flows by prefix, of ${rules}`,
        ms: await timeMs(() => daemon.api('GET', 'switches/s/flows?dst=192.0.2.0/24')),
      },
      { what: `delete ${rules}`, ms: await timeMs(() => daemon.api('DELETE', 'switches/s/flows?all=true')) },
    ];
  });

export const restarts = async ({ models: [model] }) => [
  ...(await restartWith(model, 6500)),
  ...(await restartWith(model, 65_000)),
];

const replayOf = (what, model, packets) =>
  inLab(async (lab) => {
    writeSyntheticCaptures(lab.folder, { seed: freshSeed(), packets });
    const captures = ['web', 'video', 'voice', 'dns', 'sensor', 'flood'].map((label) => `${lab.folder}/${label}.pcap`);
    const running = await lab.startProfile(await readProfile('standard'), ['--rate', '0', '--replay', ...captures]);
    await lab.startDaemon(running.address, model);
    const [, count, seconds] = await running.printed(/Replayed (\d+) packets in ([\d.]+) s/);
    return {
      what: `${packets.toLocaleString('en')} packets, ${what}`,
      packetsPerSecond: count / seconds,
      peakMb: memoryMb(running),
    };
  });

export async function replays({ models: [model] }) {
  const everyPacket = randomModel(freshSeed(), {
    mode: 'packet',
    depth: 7,
    labels: 20,
    features: ['ip_len', 'src_port', 'dst_port', 'tcp_window'],
  });
  const rows = [];
  for (const packets of [300_000, 3_000_000]) {
    rows.push(
      await replayOf('joint model, with digests and rules', model, packets),
      await replayOf('each through three trees', everyPacket, packets),
    );
  }
  return rows;
}

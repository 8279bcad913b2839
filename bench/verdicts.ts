// The control loop, against a server that only counts: digests in, rules and freed slots out.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { shortenPauses } from '../src/cli/running.js';
import { packagePath } from '../src/common/files.js';
import { PATH } from '../src/pipeline/names.js';
import { readProfile } from '../src/pipeline/profile.js';
import { softwareProgram } from '../src/softswitch/device.js';
import { startProcess } from '../test/support/processes.js';
import { CountingSwitch, digestLists, idleNotices } from './counting-switch.js';
import { atRate, freshSeed, inLab, memoryMb, quantile, timeMs } from './lab.js';

const LIST_SIZE = 512;
/** Flows sent but not yet answered: what the digest buffers of four pipes hold. */
const WINDOW = 16_384;
const PROBED = { NODE_OPTIONS: `--import=${new URL('latency-probe.js', import.meta.url)}` };
const VERDICT = { path: PATH.flow };

const startCounter = (lab, program) => lab.own(new CountingSwitch(program)).start();

async function startOurs(lab, model, ruleCapacity?, env?) {
  const standard = await readProfile('standard');
  const counter = await startCounter(
    lab,
    softwareProgram({ ...standard, rules: { ...standard.rules, ipv4: ruleCapacity ?? standard.rules.ipv4 } }),
  );
  const daemon = model && (await lab.startDaemon(counter.address, model, env));
  const [rules, leases] = [counter.classifier.rules(4), counter.classifier.table('slots.leases')];
  counter.countWrites([rules, leases], leases);
  return { counter, daemon, rules, leases, digest: counter.classifier.digest(4) };
}

/** After a warm-up of a tenth as many. */
async function flowsPerSecond(counter, lists, flows) {
  const first = freshSeed();
  let sent = 0;
  const pump = async (count) => {
    for (const end = sent + count; sent < end; sent += LIST_SIZE) {
      await counter.untilUpdates(sent + LIST_SIZE - WINDOW);
      counter.stream.write(lists(first + sent));
    }
    await counter.untilUpdates(sent);
  };
  await pump(flows / 10);
  const before = sent;
  const elapsedMs = await timeMs(() => pump(flows));
  return (1000 * (sent - before)) / elapsedMs;
}

const daemonRate = (model, flows, ruleCapacity?) =>
  inLab(async (lab) => {
    const { counter, daemon, digest } = await startOurs(lab, model, ruleCapacity);
    return {
      flowsPerSecond: await flowsPerSecond(counter, digestLists(digest, VERDICT, LIST_SIZE), flows),
      peakMb: memoryMb(daemon),
    };
  });

const plainRate = () =>
  inLab(async (lab) => {
    const { counter, digest } = await startOurs(lab, undefined);
    await lab
      .own(startProcess(process.execPath, ['--import', 'tsx', packagePath('bench/plain-client.ts'), counter.address]))
      .printed(/bound/);
    return flowsPerSecond(counter, digestLists(digest, VERDICT, LIST_SIZE), 200_000);
  });

/** Another controller, as docs/performance.md describes it. */
const peerRate = ({ command, info, name, digestValues, lastTable }) =>
  inLab(async (lab) => {
    const program = { ...softwareProgram(await readProfile('compact')), name, info: readFileSync(info) };
    const counter = await startCounter(lab, program);
    counter.countWrites(counter.schema.tables, counter.schema.find(lastTable));
    lab.own(startProcess(command[0], [...command.slice(1), counter.address], { cwd: lab.folder }));
    while (!counter.stream) await sleep(100);
    // For it to look up its tables.
    await sleep(1000);
    return flowsPerSecond(counter, digestLists(counter.schema.digests[0], digestValues, LIST_SIZE), 20_000);
  });

export async function throughput({ models: [model], peer }) {
  const usual = await daemonRate(model, 90_000, 2 ** 20);
  const tenfold = await daemonRate(model, 900_000, 2 ** 20);
  const evicting = await daemonRate(model, 900_000);
  const plain = await plainRate();
  const other = peer && (await peerRate(peer));
  return [
    { what: '90,000 verdicts', ...usual },
    { what: '900,000 verdicts', ...tenfold },
    { what: '900,000 verdicts, each evicting a rule', ...evicting },
    { what: 'plain proto-loader client', flowsPerSecond: plain, daemonTimesFaster: tenfold.flowsPerSecond / plain },
    ...(peer
      ? [{ what: 'peer controller', flowsPerSecond: other, daemonTimesFaster: tenfold.flowsPerSecond / other }]
      : []),
  ];
}

/** In the daemon, from a digest's arrival to its write; and at the server, with both trips and its own pauses. */
export const latency = ({ models }) =>
  inLab(async (lab) => {
    // The server's own pauses hold up the write after the one that it is answering.
    shortenPauses();
    const { counter, daemon, rules, leases, digest } = await startOurs(lab, models[0], 2 ** 20, PROBED);
    for (const [index, model] of models.entries()) await daemon.api('PUT', `models/m${index}`, model);
    counter.countWrites([rules, leases], rules);
    const perList = 10;
    const lists = digestLists(digest, VERDICT, perList);
    const first = freshSeed();
    const sentAtMs = [];
    let waits = [];
    let answered = 0;
    counter.on('write', () => {
      for (; answered < counter.updates; answered++)
        waits.push(performance.now() - sentAtMs[Math.floor(answered / perList)]);
    });
    const measure = async (what, disturb = () => sleep(100)) => {
      let isOver = false;
      waits = [];
      const disturbing = (async () => {
        for (let turn = 1; !isOver; turn++) await disturb(turn);
      })();
      await atRate(1000, 5, () =>
        counter.stream.write(lists(first + perList * (sentAtMs.push(performance.now()) - 1))),
      );
      isOver = true;
      await disturbing;
      daemon.output = '';
      daemon.child.kill('SIGUSR2');
      const inside = JSON.parse((await daemon.printed(/^waits (.*)\n/m))[1]);
      const [p50Ms, p99Ms] = [0.5, 0.99].map((share) => quantile(inside, share));
      return { what, p50Ms, p99Ms, atServerP50Ms: quantile(waits, 0.5), atServerP99Ms: quantile(waits, 0.99) };
    };
    const swap = (turn) => daemon.api('PUT', 'switches/s/model', { name: `m${turn % models.length}` });
    await measure('warm-up', swap);
    return [
      await measure('10,000 flows/s'),
      await measure('with 10 scrapes a second', () => Promise.all([daemon.api('GET', '/metrics'), sleep(100)])),
      await measure('with swaps back to back', swap),
    ];
  });

/** A full table loses its oldest rule for each new flow. */
export const ageing = ({ models: [model] }) =>
  inLab(async (lab) => {
    const { counter, daemon, rules, digest } = await startOurs(lab, model);
    const [perList, seconds, first] = [100, 10, freshSeed()];
    const lists = digestLists(digest, VERDICT, perList);
    const notices = idleNotices(rules);
    const held = 65_000;
    for (let sent = 0; sent < held; sent += perList) {
      await counter.untilUpdates(sent - WINDOW / 8);
      counter.stream.write(lists(first + sent));
    }
    await counter.untilUpdates(held);
    await atRate(20_000 / perList, seconds, (step) => {
      for (let flow = 0; flow < perList; flow++) counter.stream.write(notices(first + step * perList + flow));
      counter.stream.write(lists(first + held + step * perList));
    });
    const drainMs = await timeMs(() => counter.untilUpdates(held + 20_000 * seconds));
    const removed = await daemon.metric('jewel_flow_rules_removed_total', { reason: 'idle' });
    return [
      {
        what: `20,000 new and 20,000 idle flows/s for ${seconds} s`,
        drainMs,
        agedOut: removed,
        dropped: await daemon.metric('jewel_verdicts_dropped_total'),
      },
    ];
  });

/** New flows at twice the rate at which the switch accepts updates. */
export const soak = ({ models: [model], minutes }) =>
  inLab(async (lab) => {
    const { counter, daemon, digest } = await startOurs(lab, model);
    const [acceptedPerSecond, perList, first] = [10_000, 200, freshSeed()];
    counter.updatesPerSecond = acceptedPerSecond;
    const lists = digestLists(digest, VERDICT, perList);
    const rows = [];
    for (let minute = 0, sent = 0; minute < minutes; minute++) {
      await atRate((2 * acceptedPerSecond) / perList, 60, () => counter.stream.write(lists(first + (sent += perList))));
      const scrapeMs = await timeMs(() => daemon.api('GET', '/metrics'));
      const dropped = await daemon.metric('jewel_verdicts_dropped_total', { reason: 'queue_full' });
      rows.push({
        what: `minute ${minute + 1}`,
        residentMb: memoryMb(daemon, 'VmRSS'),
        peakMb: memoryMb(daemon),
        scrapeMs,
        dropped,
      });
    }
    return rows;
  });

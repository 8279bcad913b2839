// The daemon as a real process, under traffic, while things break.
// JEWEL_FAULTS=1000 runs the long form, which also holds each recovery to its time limit.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { BfrtError } from '../../src/bfrt/errors.js';
import { between, pick, seededRandom } from '../../src/common/random.js';
import { keyOfRule } from '../../src/pipeline/flow-entries.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { scratchFolder } from '../support/cli.js';
import { randomModel } from '../support/forests.js';
import { apiClient } from '../support/http.js';
import { startJewel, urlOfDaemon } from '../support/processes.js';
import { hasProgram } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';
import { plainLabel } from '../support/referee.js';
import { compiledProgram, flow, intercept, startSwitch, writeProgramFolder } from '../support/rig.js';

const RECOVERY_LIMIT_MS = 5000;
const SEED = Number(process.env.JEWEL_SEED ?? 1);
const LABELS = ['a', 'b', 'c', 'd', 'e'];
/** Model i has n = i + 2, so the switch's settings tell which one should be running. */
const MODELS = [0, 1, 2, 3].map((i) =>
  randomModel(i, { n: i + 2, trees: (i % 3) + 1, labels: [...LABELS.slice(i), ...LABELS.slice(0, i)] }),
);

class Lab {
  random = seededRandom(SEED);
  folder = scratchFolder();
  /** The values that each setting may have: the last acknowledged, and any that got no answer since. */
  allowed = { model: [], dscp: [] };
  mixed = [];
  packets = 0;
  isQuiet = false;
  trafficRandom = seededRandom(SEED + 1);
  labels = [];
  decided = new Set();
  node;
  proxy;
  process;
  api;

  async start() {
    this.node = await startSwitch(null);
    this.proxy = await startProxy(this.node.port);
    writeProgramFolder(join(this.folder, 'build'), compiledProgram());
    const ports = ['1/0', '2/0'].map((name) => ({ name, speed: '100G', fec: 'rs' }));
    const own = {
      id: 's',
      address: this.proxy.address,
      pipeline: 'build',
      ports,
      forwarding: { pairs: [['1/0', '2/0']] },
      timeouts: { rule: '2s', answer: '1s' },
    };
    writeFileSync(join(this.folder, 'jewel.yaml'), JSON.stringify({ api: { listen: '127.0.0.1:0' }, switches: [own] }));
    onTestFinished(() => this.process.stop('SIGKILL'));
    await this.startDaemon();
    for (const [index, model] of MODELS.entries()) await this.api('PUT', `models/m${index}`, model);
    await expect.poll(() => this.change()).toEqual([200, 200]);
    const traffic = setInterval(() => this.sendTraffic(), 10);
    onTestFinished(() => clearInterval(traffic));
  }

  async startDaemon() {
    this.process = startJewel(['serve', '--config', join(this.folder, 'jewel.yaml')], {
      env: { JEWEL_TOKEN: 'secret' },
    });
    this.api = apiClient(await urlOfDaemon(this.process), 'secret');
  }

  /** Swaps to another model, then changes the policy. Returns the two statuses. */
  async change() {
    const ask = async (setting, value, path, body) => {
      this.allowed[setting].push(value);
      const code = await this.api('PUT', `switches/s/${path}`, body).then(
        (response) => response.status,
        () => undefined,
      );
      if (code === 200) this.allowed[setting] = [value];
      else if (code) this.allowed[setting].pop();
      return code;
    };
    const name = pick(
      this.random,
      MODELS.map((_, index) => `m${index}`).filter((other) => !this.allowed.model.includes(other)),
    );
    const dscp = between(this.random, 0, 63);
    return [
      await ask('model', name, 'model', { name }),
      await ask('dscp', dscp, 'policy', { a: { action: 'mark', dscp } }),
    ];
  }

  sendTraffic(count = 12) {
    const { plane } = this.node.soft.device ?? {};
    for (let sent = 0; plane && !this.isQuiet && sent < count; sent++) {
      const number = Math.max(0, Math.floor(this.packets++ / 8) - between(this.trafficRandom, 0, 20)) % 2 ** 24;
      this.node.clockMs += 1;
      const outcome = this.node.receive(
        flow(number, {
          length: between(this.trafficRandom, 40, 1500),
          dstPort: (number * 7919) % 65536,
          ttl: number % 256,
        }),
      );
      if (!plane.settings.tracks || outcome.path === 'rule' || (outcome.path === 'flow' && this.decided.has(number)))
        continue;
      if (outcome.path === 'flow') this.decided.add(number);
      const expected = plainLabel(MODELS[plane.settings.countdown - 1], plane, outcome);
      if (this.labelOf(outcome.classId) !== expected) this.mixed.push({ number, expected, ...outcome });
    }
  }

  labelOf(classId) {
    const stored = () => JSON.parse(readFileSync(join(this.folder, 'jewel-state/switches/s.json'), 'utf8')).classes;
    return (this.labels[classId] ??= stored().find(({ id }) => id === classId)?.label);
  }

  /** Calls `observe` before each write to a table whose name matches. Returns the undo. */
  onWrites(names, observe) {
    const { device } = this.node.soft;
    const undos = device.schema.tables
      .filter(({ name }) => names.test(name))
      .map(({ name }) => intercept(device.table(name), observe));
    return () => undos.forEach((undo) => undo());
  }

  /** What still differs from the wanted state. */
  async differences() {
    const [{ body: view }, { body: policy }, { body: page }] = await Promise.all(
      ['', '/policy', '/flows?limit=10000'].map((path) => this.api('GET', `switches/s${path}`)),
    );
    if (view.state !== 'ready' || !page.flows || !this.node.soft.device) return [view.state, ...view.problems];
    const { table, soft } = this.node;
    const rules = table('rules4').entries.map((entry) => ({
      ...keyOfRule(entry, 4, new FlowKey()).toFlow(),
      class: this.labelOf(Number(entry.data.class)),
    }));
    const listing = (flows) =>
      flows
        .map((one) => JSON.stringify(one))
        .sort()
        .join();
    const checks = {
      model: `m${soft.device.plane.settings.countdown - 1}` === view.model && soft.device.plane.settings.tracks === 1,
      policy: table('treatments').entries.filter(({ data }) => Number(data.dscp) === policy.a.dscp).length === 4,
      ports:
        soft.fixed[0].read({}).filter(({ data }) => data.$PORT_UP).length === 2 && table('pairs').stored.size === 2,
      rules: listing(rules) === listing(page.flows),
      slots: rules.every((rule) => this.node.ownerOf(rule) !== FlowKey.of(rule).id()),
    };
    return Object.keys(checks).filter((check) => !checks[check]);
  }

  /** Returns how long the switch took to equal the wanted state. Traffic pauses for each comparison. */
  async recover(sinceMs) {
    await expect.poll(async () => (await this.api('GET', '/readyz')).status).toBe(200);
    this.isQuiet = true;
    await expect.poll(() => this.differences()).toEqual([]);
    this.isQuiet = false;
    const recoveryMs = performance.now() - sinceMs;
    const found = {
      model: (await this.api('GET', 'switches/s')).body.model,
      dscp: (await this.api('GET', 'switches/s/policy')).body.a.dscp,
    };
    for (const setting of ['model', 'dscp']) {
      expect(this.allowed[setting]).toContain(found[setting]);
      this.allowed[setting] = [found[setting]];
    }
    return recoveryMs;
  }
}

/** `arm` gets the function that kills the daemon, and returns its own undo. */
const killed = (arm) => async (lab) => {
  const disarm = arm(lab, () => lab.process.child.kill('SIGKILL'));
  await lab.change();
  await lab.process.stop('SIGKILL');
  disarm?.();
  lab.mustRestart = true;
};

const refusing = (share) => async (lab) => {
  const random = seededRandom(between(lab.random, 0, 1e9));
  const mend = lab.onWrites(/forest\.|settings|rules4|leases|treatments/, () => {
    if (random() < share) throw new BfrtError(status.UNKNOWN, 'injected');
  });
  await lab.change();
  await sleep(100);
  mend();
};

const withDigests = (copies) => async (lab) => {
  const { stream } = lab.node.soft.clients.bound;
  const { write } = stream;
  const late = [];
  stream.write = (message) => {
    if (message.digest && copies > 0) late.push(message);
    return message.digest && copies === 0 ? true : write.call(stream, message);
  };
  await lab.change();
  await sleep(100);
  stream.write = write;
  for (const message of late) stream.write(message);
};

const FAULTS = {
  'kill -9 as a swap is stored': killed((lab, kill) => void setTimeout(kill, between(lab.random, 0, 12))),
  'kill -9 while the bank fills': killed((lab, kill) => {
    let left = between(lab.random, 1, 40);
    return lab.onWrites(/forest\./, () => (lab.sendTraffic(1), --left || kill()));
  }),
  'kill -9 at the read-back': killed((lab, kill) => {
    const tree = lab.node.table('tree2');
    tree.read = (request) => (request.fromHardware && kill(), Object.getPrototypeOf(tree).read.call(tree, request));
    return () => delete tree.read;
  }),
  'kill -9 at the flip': killed((lab, kill) => lab.onWrites(/settings/, kill)),
  'kill -9 after the answer': killed(() => {}),
  async 'switch restart'(lab) {
    const changing = lab.change();
    await sleep(between(lab.random, 0, 60));
    lab.node.soft.stop();
    lab.node = await startSwitch(pick(lab.random, [null, compiledProgram()]), lab.node.port);
    await changing;
  },
  async 'cut connection'(lab) {
    const changing = lab.change();
    await sleep(between(lab.random, 0, 60));
    lab.proxy.cut();
    await changing;
  },
  async 'black hole'(lab) {
    const changing = lab.change();
    await sleep(between(lab.random, 0, 60));
    lab.proxy.blackHole();
    await changing;
    await expect.poll(async () => (await lab.api('GET', '/readyz')).status).toBe(503);
    lab.proxy.swallows = false;
  },
  'failed writes': refusing(1),
  'partly failed writes': refusing(0.1),
  'lost digests': withDigests(0),
  'repeated digests': withDigests(2),
  async 'full table'(lab) {
    const rules = lab.node.table('rules4');
    const { capacity } = rules;
    rules.capacity = rules.stored.size;
    await lab.change();
    await sleep(100);
    rules.capacity = capacity;
  },
  ...(hasProgram('prlimit') && {
    // With a file size limit of zero, every write to a file fails.
    async 'full disk'(lab) {
      const limit = (bytes) => execFileSync('prlimit', [`--pid=${lab.process.child.pid}`, `--fsize=${bytes}:`]);
      limit(0);
      expect(await lab.change()).not.toContain(200);
      limit('unlimited');
    },
  }),
};

const count = Number(process.env.JEWEL_FAULTS ?? Object.keys(FAULTS).length);

test(`${count} faults: no mixed model, no lost change, no leak`, { timeout: 120_000 + count * 20_000 }, async () => {
  const lab = new Lab();
  await lab.start();
  const names = Object.keys(FAULTS);
  const slowest = {};
  for (let fault = 0; fault < count; fault++) {
    const name = names[fault] ?? pick(lab.random, names);
    await sleep(30);
    await FAULTS[name](lab);
    const endedMs = performance.now();
    if (lab.mustRestart) await lab.startDaemon();
    lab.mustRestart = false;
    slowest[name] = Math.max(slowest[name] ?? 0, Math.round(await lab.recover(endedMs)));
    expect({ fault, name, mixed: lab.mixed }).toEqual({ fault, name, mixed: [] });
  }
  lab.isQuiet = true;
  await expect.poll(() => lab.node.ruleCount()).toBe(0);
  expect(lab.decided.size).toBeGreaterThan(count);
  if (!process.env.JEWEL_FAULTS) return;
  console.log({ packets: lab.packets, verdicts: lab.decided.size, slowestRecoveryMs: slowest });
  expect(Math.max(...Object.values(slowest))).toBeLessThan(RECOVERY_LIMIT_MS);
});

// A daemon and software switches in the test's process, joined by real gRPC and driven over real HTTP.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { startService } from '../../src/api/service.js';
import { loadConfig } from '../../src/control/settings/config.js';
import { formatModel } from '../../src/forest/model.js';
import { PATHS } from '../../src/pipeline/names.js';
import { SoftSwitch } from '../../src/softswitch/soft-switch.js';
import { buildPacket } from '../../src/traffic/build-packet.js';
import { msToTicks } from '../../src/traffic/clock.js';
import { FlowKey } from '../../src/traffic/flow-key.js';
import { ethernetFrame } from '../../src/traffic/frame.js';
import { scratchFolder } from './cli.js';
import { compiledPath } from './compiled.js';
import { apiClient, metricIn } from './http.js';

/** With the compiler's own bf-rt.json. `sizes` shrinks tables, by the end of their name. */
export function compiledProgram(profile = 'standard', { name = 'jewel', binary = profile, sizes = {} } = {}) {
  const info = JSON.parse(readFileSync(compiledPath(profile, 'bf-rt.json'), 'utf8'));
  for (const [suffix, size] of Object.entries(sizes))
    info.tables.find((table) => table.name.endsWith(suffix)).size = size;
  const pipeline = { profileName: 'pipe', context: Buffer.from('{}'), binary: Buffer.from(binary) };
  return { name, info: Buffer.from(JSON.stringify(info)), pipelines: [pipeline] };
}

/** As the compiler lays it out. */
export function writeProgramFolder(folder, { name, info, pipelines: [{ context, binary }] }) {
  mkdirSync(join(folder, 'pipe'), { recursive: true });
  const files = { [`${name}.conf`]: '{}', 'bf-rt.json': info, 'pipe/context.json': context, 'pipe/tofino.bin': binary };
  for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
  return folder;
}

/** A flow whose first n packets total over 1,000 bytes gets the last label, and any other the second. The first is the guess. */
export function sizeModel({ labels = ['guess', 'small', 'large'], n = 3, mode = 'joint' } = {}) {
  const byTotal = [
    { feature: 0, threshold: -0.5, left: 1, right: 2 },
    { label: 0 },
    { feature: 0, threshold: 1000, left: 3, right: 4 },
  ];
  const byLength = [{ feature: 0, threshold: 1000, left: 1, right: 2 }];
  const nodes = [...(mode === 'packet' ? byLength : byTotal), { label: 1 }, { label: 2 }];
  const features = [{ name: mode === 'packet' ? 'ip_len' : 'len_total' }];
  return {
    format: 'jewel-model',
    version: 1,
    mode,
    ...(mode !== 'packet' && { n }),
    labels,
    features,
    trees: [{ nodes }],
  };
}

export const flow = (number, rest = {}) => ({
  src: `10.${number >> 16}.${(number >> 8) & 255}.${number & 255}`,
  dst: '192.0.2.1',
  srcPort: 40000,
  dstPort: 443,
  protocol: 6,
  ...rest,
});

export const slotOf = (tuple) => FlowKey.of(tuple).slotHash();

/** Another flow with the same slot. */
export function rivalOf(tuple) {
  for (let number = 70_000; ; number++) if (slotOf(flow(number)) === slotOf(tuple)) return flow(number);
}

export async function startSwitch(program = compiledProgram(), port = 0) {
  const soft = new SoftSwitch(program ?? undefined);
  onTestFinished(() => soft.stop());
  const bound = await soft.listen(`127.0.0.1:${port}`);
  const table = (suffix) => soft.device.table(soft.device.schema.find(suffix).name);
  const node = {
    soft,
    table,
    port: bound,
    address: `127.0.0.1:${bound}`,
    clockMs: 1000,
    ruleCount: () =>
      table('rules4').stored.size + (soft.device.schema.find('rules6') ? table('rules6').stored.size : 0),
    ownerOf: (tuple, pipe = 0) =>
      soft.device.plane.pipes[pipe].owners[slotOf(tuple) % soft.device.classifier.envelope.slots],
    receive(spec, inPort = 0) {
      const { bytes, wireLength } = buildPacket(spec);
      const outcome = soft.receive(ethernetFrame(bytes, msToTicks(node.clockMs), wireLength), inPort);
      return { ...outcome, path: PATHS[outcome.path], bytes };
    },
  };
  return node;
}

/** `document` is the configuration. Its relative paths start at `folder`. */
export async function startDaemon(document, folder) {
  const logs = [];
  const load = (current) =>
    loadConfig(
      { stateFolder: 'state', ...current, api: { listen: '127.0.0.1:0', ...current.api } },
      'jewel.yaml',
      folder,
    );
  const service = await startService(await load(document), pino({}, { write: (line) => logs.push(JSON.parse(line)) }));
  let stopping;
  const stop = () => (stopping ??= service.stop());
  onTestFinished(stop);
  const api = apiClient(service.url, service.daemon.tokens.find(({ role }) => role === 'admin').secret);
  return {
    ...service,
    logs,
    stop,
    api,
    reload: (next) => service.reload(() => load(next)),
    metric: async (name, labels?) => metricIn((await api('GET', '/metrics')).body, name, labels),
    view: async (id = 's') => (await api('GET', `switches/${id}`)).body,
    until: (state, id = 's') => expect.poll(() => service.daemon.get(id).condition).toMatchObject({ state }),
  };
}

/** One switch `s` and its daemon. `settings` go into the switch's configuration. */
export async function startRig({
  model = sizeModel(),
  program = compiledProgram(),
  settings = {},
  top = {},
  state = 'ready',
  folder = scratchFolder(),
} = {}) {
  writeFileSync(join(folder, 'first.json'), formatModel(model));
  const node = await startSwitch(program);
  const own = {
    id: 's',
    address: node.address,
    model: 'first.json',
    forwarding: {
      pairs: [
        ['1/0', '2/0'],
        ['9/0', '10/0'],
      ],
    },
    ...settings,
  };
  const documentWith = (changes = {}) => ({ ...top, switches: [{ ...own, ...changes }] });
  const rig = {
    node,
    folder,
    documentWith,
    daemon: await startDaemon(documentWith(), folder),
    api: (...args) => rig.daemon.api(...args),
    labelOf: (classId) => rig.daemon.daemon.get('s').record.recorder.labels[classId],
    /** Sends one packet, and says how it fared. */
    send(tuple, length = 100, inPort = 0) {
      const outcome = rig.node.receive({ length, ...tuple }, inPort);
      return {
        ...outcome,
        label: rig.labelOf(outcome.classId),
        seen: `${outcome.path} ${rig.labelOf(outcome.classId)}`.trim(),
      };
    },
    sendMany: (tuple, count, length?, inPort?) =>
      Array.from({ length: count }, () => rig.send(tuple, length, inPort).seen),
    untilRules: (count) =>
      expect
        .poll(async () => [rig.node.ruleCount(), await rig.daemon.metric('jewel_flow_rules')])
        .toEqual([count, count]),
    async swapTo(name, next) {
      expect((await rig.api('PUT', `models/${name}`, next)).status).toBeLessThan(300);
      return rig.api('PUT', 'switches/s/model', { name });
    },
    async restart(changes?, expected = 'ready') {
      await rig.daemon.stop();
      rig.daemon = await startDaemon(documentWith(changes), folder);
      await rig.daemon.until(expected);
    },
  };
  await rig.daemon.until(state);
  return rig;
}

/** Calls `observe` before each write to a table, which it may refuse by throwing. Returns the undo. */
export function intercept(table, observe) {
  const write = table.write;
  table.write = (request) => (observe(request), write.call(table, request));
  return () => (table.write = write);
}

/** Every write that the switch's P4 and port tables take from now on. */
export function recordWrites({ soft }) {
  const writes = [];
  const p4 = soft.device.schema.tables.filter(({ type }) => /^(MatchAction_Direct|Register|RegisterParam)$/.test(type));
  for (const table of [...p4.map(({ name }) => soft.device.table(name)), ...soft.fixed]) {
    intercept(table, (request) => writes.push({ table: table.spec.name.split('.').at(-1), ...request }));
  }
  return writes;
}

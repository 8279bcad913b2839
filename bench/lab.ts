// What the benchmarks share: scratch files, and the switch and the daemon as processes.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pushProgram } from '../src/bfrt/push.js';
import { Schema } from '../src/bfrt/schema.js';
import { packagePath } from '../src/common/files.js';
import { ClassifierTables } from '../src/pipeline/classifier-tables.js';
import { softwareProgram } from '../src/softswitch/device.js';
import { apiClient, metricIn } from '../test/support/http.js';
import { addressOfSwitch, startJewel, urlOfDaemon } from '../test/support/processes.js';

export const freshSeed = () => Math.floor(Math.random() * 2 ** 31);
export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(share * values.length))];
export const median = (values) => quantile(values, 0.5);

const memoryIn = (status, field) => Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;

/** Linux only. VmHWM is the peak, and VmRSS the present. */
export const memoryMb = ({ child }, field = 'VmHWM') =>
  memoryIn(readFileSync(`/proc/${child.pid}/status`, 'utf8'), field);

export async function timeMs(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

// The peak that `resourceUsage` gives would be that of the process that forked it.
const TELL_USAGE = `data:text/javascript,import { readFileSync } from 'node:fs';
  process.on('exit', () => console.error(JSON.stringify([process.cpuUsage(), readFileSync('/proc/self/status', 'utf8')])))`;

/** Runs a command to its end. */
export function runJewel(args) {
  const startMs = performance.now();
  const { status, stderr, stdout } = spawnSync(
    process.execPath,
    ['--import', TELL_USAGE, packagePath('bin/jewel.js'), ...args],
    { maxBuffer: 2 ** 30 },
  );
  const ms = performance.now() - startMs;
  if (status !== 0) throw new Error(`jewel ${args.join(' ')}: ${stderr}`);
  const [{ user, system }, processStatus] = JSON.parse(String(stderr).trim().split('\n').at(-1));
  return { ms, cpuSeconds: (user + system) / 1e6, peakMb: memoryIn(processStatus, 'VmHWM'), stdout: String(stdout) };
}

class Lab {
  folder = mkdtempSync(join(tmpdir(), 'jewel-bench-'));
  started = [];

  /** Stops it when the lab closes. */
  own(running) {
    this.started.unshift(running);
    return running;
  }

  write(name, content) {
    writeFileSync(join(this.folder, name), typeof content === 'string' ? content : JSON.stringify(content));
    return join(this.folder, name);
  }

  async startSwitch(program, args = []) {
    const running = this.own(startJewel(['switch', '--listen', '127.0.0.1:0', '--empty', ...args]));
    const address = await addressOfSwitch(running);
    await pushProgram({ address }, program);
    const schema = Schema.parse(program.info, program.name);
    return Object.assign(running, { address, schema, classifier: ClassifierTables.in(schema) });
  }

  startProfile(profile, args?) {
    return this.startSwitch(softwareProgram(profile), args);
  }

  /** Resolves when it is ready. */
  async startDaemon(address, model, env = {}) {
    const config = {
      api: { listen: '127.0.0.1:0' },
      switches: [{ id: 's', address, model: this.write('model.json', model) }],
    };
    const running = this.own(
      startJewel(['serve', '--config', this.write('jewel.yaml', config)], { env: { JEWEL_TOKEN: 'bench', ...env } }),
    );
    const api = apiClient(await urlOfDaemon(running), 'bench');
    await running.printed(/the switch is ready/);
    const metric = async (name, labels?) => metricIn((await api('GET', '/metrics')).body, name, labels);
    return Object.assign(running, { api, metric });
  }
}

export async function inLab(work) {
  const lab = new Lab();
  try {
    return await work(lab);
  } finally {
    for (const running of lab.started) await running.stop('SIGKILL');
    rmSync(lab.folder, { recursive: true, force: true });
  }
}

/** Calls `tick` with each step's number, on time or as soon after as it can. */
export async function atRate(stepsPerSecond, seconds, tick) {
  const startMs = performance.now();
  for (let step = 0; step < stepsPerSecond * seconds; step++) {
    const aheadMs = startMs + (1000 * step) / stepsPerSecond - performance.now();
    if (aheadMs > 0) await sleep(aheadMs);
    tick(step);
  }
}

import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { packagePath } from '../../src/common/files.js';
import { createMetrics } from '../../src/control/reporting/metrics.js';
import { writeModel } from '../../src/forest/model.js';
import { inBackground, startDemo } from '../support/background.js';
import { scratchFolder } from '../support/cli.js';
import { publishedModel } from '../support/compiled.js';
import { hasProgram } from '../support/programs.js';
import { hasShared, shared } from '../support/shared.js';

const SETTINGS = packagePath('deploy/prometheus/prometheus.yml');
const ALERTS = packagePath('deploy/prometheus/alerts.yml');
const read = (path) => readFileSync(path, 'utf8');
const alerts = parse(read(ALERTS)).groups.flatMap(({ rules }) => rules);
const alertNames = alerts.map(({ alert }) => alert).sort();
const dashboard = JSON.parse(read(packagePath('deploy/grafana/jewel.json')));

/** With the shipped settings, but for the address and the pace. Returns a function that gives a query's values. */
async function startPrometheus({ url }) {
  const folder = scratchFolder();
  const [job] = parse(read(SETTINGS)).scrape_configs;
  const scraping = { ...job, scrape_interval: '500ms', static_configs: [{ targets: [new URL(url).host] }] };
  writeFileSync(join(folder, 'settings.yml'), stringify({ rule_files: [ALERTS], scrape_configs: [scraping] }));
  const flags = ['--config.file=settings.yml', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0'];
  const [, address] = await inBackground('prometheus', flags, { cwd: folder }).printed(/Listening on.*address=(\S+)\s/);
  return async (query) => {
    const response = await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`);
    if (!response.ok) throw new Error(`${query}: ${await response.text()}`);
    return (await response.json()).data.result.map(({ value }) => Number(value[1])).filter(Number.isFinite);
  };
}

test('docs/metrics.md lists every metric with its type and labels, and every alert', () => {
  const rows = read(packagePath('docs/metrics.md'))
    .split('\n')
    .map((line) =>
      line
        .replaceAll('`', '')
        .split('|')
        .slice(1)
        .map((cell) => cell.trim()),
    );
  const startingWith = (prefix) => rows.filter(([name]) => name?.startsWith(prefix));
  const served = createMetrics()
    .registry.getMetricsAsArray()
    .filter(({ name }) => name.startsWith('jewel_'));
  expect(
    startingWith('jewel_')
      .map((row) => row.slice(0, 3))
      .sort(),
  ).toEqual(served.map(({ name, type, labelNames }) => [name, type, labelNames.join(', ')]).sort());
  expect(
    startingWith('Jewel')
      .map(([name]) => name)
      .sort(),
  ).toEqual(alertNames);
});

describe.skipIf(!hasProgram('prometheus') || !hasProgram('promtool'))('with Prometheus', () => {
  test('the shipped settings are valid, and each alert fires when it should', () => {
    const cases = packagePath('test/deploy/alerts.test.yml');
    execFileSync('promtool', ['check', 'config', SETTINGS]);
    execFileSync('promtool', ['test', 'rules', cases]);
    const fired = parse(read(cases))
      .tests.flatMap((one) => one.alert_rule_test)
      .filter((one) => one.exp_alerts.length > 0);
    expect([...new Set(fired.map(({ alertname }) => alertname))].sort()).toEqual(alertNames);
  });

  test('each query of the dashboard, and each series that an alert reads, has data from the demo', async () => {
    const demo = await startDemo();
    const query = await startPrometheus(demo);
    const panels = dashboard.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
    const variable = dashboard.templating.list.find(({ name }) => name === 'switch');
    const selectors = alerts.flatMap(({ expr }) => expr.match(/\b(jewel_\w+|up)(\{.*?\})?/g));
    const queries = [
      ...panels.map((text) => text.replaceAll('$switch', variable.allValue).replaceAll('$__rate_interval', '1m')),
      variable.query.replace(/label_values\((\w+), (\w+)\)/, '$1{$2="demo"}'),
      ...selectors,
    ];
    const empty = async () =>
      (await Promise.all(queries.map(async (text) => ((await query(text)).length > 0 ? [] : text)))).flat();
    await expect.poll(empty, { interval: 1000, timeout: 60_000 }).toEqual([]);

    const input = await (await fetch(`${demo.url}/metrics`)).text();
    expect(input).toContain('jewel_packets_total{');
    expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
      status: 0,
      stderr: '',
    });
  });

  test.skipIf(!hasShared)('with the published forest on real captures, rules appear and slots are freed', async () => {
    const model = join(scratchFolder(), 'jewel-unsw.json');
    await writeModel(model, await publishedModel('jewel-unsw'));
    const folder = shared('traffic/iot-sentinel/test');
    const captures = readdirSync(folder, { recursive: true })
      .filter((file) => file.endsWith('.pcap'))
      .sort();
    const demo = await startDemo([
      '--model',
      model,
      '--rate',
      '1000',
      '--replay',
      ...captures.map((file) => join(folder, file)),
    ]);
    const query = await startPrometheus(demo);
    const rising = [
      'increase(jewel_flows_classified_total[1m])',
      'increase(jewel_slots_freed_total[1m])',
      'increase(jewel_packets_total{path="rule"}[1m])',
      'jewel_flow_rules',
    ];
    for (const series of rising)
      await expect
        .poll(() => query(`sum(${series}) > 0`), { interval: 500, timeout: 60_000, message: series })
        .toHaveLength(1);
    expect(await query('jewel_model_info{model="jewel-unsw", mode="joint"}')).toEqual([1]);
    expect(await query('sum(jewel_write_errors_total)')).toEqual([0]);
  });
});

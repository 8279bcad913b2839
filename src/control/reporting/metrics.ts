import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { breathe } from '../../common/breathe.js';

const LATENCY_BUCKETS_SECONDS = [0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5];
/** Gauges whose names end in _total, which promtool rejects. Each has a twin without. */
const MISNAMED_DEFAULTS = ['handles', 'requests', 'resources'].map((what) => `nodejs_active_${what}_total`);

/** Every metric that the daemon serves. docs/metrics.md lists them. */
export function createMetrics() {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  for (const name of MISNAMED_DEFAULTS) registry.removeSingleMetric(name);
  const options = (name: string, help: string, labelNames: string[]) => ({
    name: `jewel_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = (name: string, help: string, ...labels: string[]) =>
    new Counter(options(`${name}_total`, help, ['switch', ...labels]));
  const gauge = (name: string, help: string, ...labels: string[]) =>
    new Gauge(options(name, help, ['switch', ...labels]));

  const bySwitch = {
    up: gauge('switch_up', 'Whether the daemon holds the binding to the switch.'),
    ready: gauge('switch_ready', 'Whether the switch is bound and holds everything that is wanted of it.'),
    connects: counter('switch_connects', 'Connections on which the daemon obtained the binding.'),
    modelInfo: gauge('model_info', 'The active model; always 1.', 'model', 'digest', 'mode'),
    swaps: counter('model_swaps', 'Attempts to change the model.', 'result'),
    drift: gauge('class_drift_ratio', 'Total variation distance between the recent class mix and the training mix.'),
    flowsClassified: counter('flows_classified', 'Verdicts that became flow rules.', 'class'),
    packets: counter('packets', 'Packets, by their class and how they came by it.', 'class', 'path'),
    bytes: counter('bytes', 'Bytes on the wire, by their class and how they came by it.', 'class', 'path'),
    takeovers: counter('slot_takeovers', 'Slots taken from a flow that had no verdict yet.'),
    rules: gauge('flow_rules', 'Flow rules in the switch.'),
    ruleCapacity: gauge('flow_rule_capacity', 'Flow rules that the pipeline has room for.'),
    ruleUse: gauge('flow_table_use_ratio', 'How full each flow table is.', 'family'),
    rulesRemoved: counter('flow_rules_removed', 'Flow rules deleted.', 'reason'),
    slotsFreed: counter('slots_freed', 'Slots freed after their flow got its rule.'),
    digests: counter('digests', 'Digests received, repeats and traces included.'),
    verdictsDropped: counter(
      'verdicts_dropped',
      'Verdicts that got no rule. The flow’s next packet repeats its verdict.',
      'reason',
    ),
    queued: gauge('verdict_queue_length', 'Verdicts that wait for their rule.'),
    writeErrors: counter('write_errors', 'Updates of flow rules and slots that the switch refused.'),
    logDropped: counter('verdict_log_dropped', 'Lines that the verdict log could not take.'),
    latency: new Histogram({
      ...options(
        'verdict_latency_seconds',
        'From a digest to its acknowledged rule, for the oldest verdict of each write.',
        ['switch'],
      ),
      buckets: LATENCY_BUCKETS_SECONDS,
    }),
  };
  return {
    ...bySwitch,
    registry,
    reloadOk: new Gauge(
      options('config_last_reload_successful', 'Whether the configuration was valid when last read.', []),
    ),
    subscribersCut: new Counter(options('event_subscribers_cut_total', 'Event streams closed for not keeping up.', [])),

    /** Starts a switch's counters at 0, so that Prometheus sees their first increase. */
    introduce(id: string): void {
      const {
        connects,
        takeovers,
        slotsFreed,
        digests,
        writeErrors,
        logDropped,
        swaps,
        rulesRemoved,
        verdictsDropped,
        latency,
      } = bySwitch;
      for (const plain of [connects, takeovers, slotsFreed, digests, writeErrors, logDropped])
        plain.inc({ switch: id }, 0);
      for (const result of ['ok', 'refused', 'failed']) swaps.inc({ switch: id, result }, 0);
      for (const reason of ['idle', 'evicted', 'deleted']) rulesRemoved.inc({ switch: id, reason }, 0);
      for (const reason of ['queue_full', 'table_full', 'write_failed']) verdictsDropped.inc({ switch: id, reason }, 0);
      latency.zero({ switch: id });
    },

    async forget(id: string): Promise<void> {
      for (const metric of Object.values(bySwitch)) {
        for (const { labels } of (await metric.get()).values) {
          const own = Object.fromEntries(Object.entries(labels).filter(([name]) => name !== 'le'));
          if (own.switch === id) metric.remove(own);
        }
      }
    },
  };
}

export type Metrics = ReturnType<typeof createMetrics>;

/** Prometheus's text format. One metric at a time, as all of them together would hold up verdicts for milliseconds. */
export async function formatMetrics({ registry }: Metrics): Promise<string> {
  const texts: string[] = [];
  for (const { name } of registry.getMetricsAsArray()) {
    texts.push(await registry.getSingleMetricAsString(name));
    await breathe();
  }
  return `${texts.join('\n\n')}\n`;
}

import type { Dimensioning, Setting } from './dimension.js';
import { count, duration, formatTable, percent, score, type TextTable } from './text.js';

const OVERLOADED_BELOW = 0.95;

export const peakRules = ({ peakRules: { ipv4, ipv6 } }: Setting) => ipv4 + ipv6;

export function describeAnswer({ recommended, best, traffic }: Dimensioning): string {
  const { onTime, f1 } = recommended;
  const scored = f1 ? `, and mean F1 is ${score(f1.mean)} (at best ${score(best.f1!)})` : '';
  return (
    `${percent(onTime)} of the flows that reach packet ${traffic.n} get their verdict on time ` +
    `(at best ${percent(best.onTime)})${scored}.${best.onTime < OVERLOADED_BELOW ? ' No setting of the grid copes well with this load.' : ''}`
  );
}

export function describeSetting({ slots, timeoutMs }: Setting): string {
  return `${count(slots)} slots with a timeout of ${duration(timeoutMs)}`;
}

export function describeTraffic({ traffic, timing }: Dimensioning): string {
  const { packets, flows, overlay, speed, peakPacketsPerSecond, peakFlowsPerSecond } = traffic;
  const heavier = [
    overlay > 1 && `${overlay} traces at once`,
    speed !== 1 && `flows beginning ${speed} times as often`,
  ];
  return (
    `This holds for ${count(packets)} packets in ${count(flows)} flows, at up to ${count(peakPacketsPerSecond)} packets ` +
    `and ${count(peakFlowsPerSecond)} new flows a second in one pipe, with a controller delay of ` +
    `${duration(timing.controllerDelayMs)} (${heavier.filter(Boolean).join(', ') || '--overlay and --speed ask about more'}).`
  );
}

/** What to paste, and where. */
export function configurationLines({ recommended: { slots, rules, timeoutMs } }: Dimensioning): string {
  return [
    '# In the profile',
    `slots: ${slots}`,
    `rules: { ipv4: ${rules.ipv4}, ipv6: ${rules.ipv6} }`,
    '# Under the switch, in the daemon’s configuration',
    `timeouts: { slot: ${timeoutMs}ms }`,
  ].join('\n');
}

export function settingsTable(settings: Setting[]): TextTable {
  const f1 = settings[0].f1 ? ['Mean F1'] : [];
  return {
    header: ['Slots', 'Timeout', 'Collided', 'Classified', 'Late', ...f1, 'SRAM blocks', 'Peak rules', 'Digests/s'],
    rows: settings.map((setting) => [
      count(setting.slots),
      duration(setting.timeoutMs),
      ...[setting.collisionRate, setting.classified, setting.late].map(percent),
      ...(setting.f1 ? [score(setting.f1.mean)] : []),
      ...[setting.sramBlocks, peakRules(setting), setting.peakDigestsPerSecond].map(count),
    ]),
  };
}

/** The two lines of the grid that cross at the recommendation. */
export function formatDimensioning(result: Dimensioning): string {
  const { grid, recommended } = result;
  return [
    `Use ${describeSetting(recommended)}: ${describeAnswer(result)}`,
    configurationLines(result),
    formatTable(settingsTable(grid.filter(({ timeoutMs }) => timeoutMs === recommended.timeoutMs))),
    formatTable(settingsTable(grid.filter(({ slots }) => slots === recommended.slots))),
    describeTraffic(result),
  ].join('\n\n');
}

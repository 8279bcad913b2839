import { byId, element, setContent, setText } from './dom.js';
import { byName, formatRate } from './format.js';
import { total, type Traffic } from './rates.js';

type Path = Traffic[number]['path'];

/** In the order of a flow's life. */
const INSPECTED_PATHS = new Map<Path, string>([
  ['early', 'Before the flow’s verdict: classified by the packet alone'],
  ['collided', 'Another flow held the slot: classified by the packet alone'],
  ['flow', 'Classified by the flow’s verdict, before its rule was in'],
  ['rule', 'Classified by the flow’s rule'],
]);
const UNINSPECTED_PATHS = new Map<Path, string>([
  ['ignored', 'outside the targets'],
  ['fragment', 'fragments'],
  ['other', 'other'],
]);

const onPath = (traffic: Traffic, path: Path) => total(traffic.filter((cell) => cell.path === path));
const inspected = (traffic: Traffic) => traffic.filter(({ path }) => INSPECTED_PATHS.has(path));

export function collisionRate(rates: Traffic): number | null {
  const all = total(inspected(rates));
  return all > 0 ? onPath(rates, 'collided') / all : null;
}

function head(): HTMLElement {
  const paths = [...INSPECTED_PATHS].map(([path, title]) =>
    element('th', { title }, element('span', { className: `key path-${path}` }), path),
  );
  const [name, share, all] = ['Class', 'Share', 'Total'].map((text) => element('th', {}, text));
  return element('thead', {}, element('tr', {}, name, share, ...paths, all));
}

function row(label: string, own: Traffic, busiest: number): HTMLElement {
  const bar = element('div', { className: 'bar' });
  const rates = [...INSPECTED_PATHS.keys()].map((path) => {
    const part = bar.appendChild(element('span', { className: `path-${path}` }));
    part.style.width = `${(100 * onPath(own, path)) / (busiest || 1)}%`;
    return onPath(own, path);
  });
  return element(
    'tr',
    {},
    element('th', { scope: 'row' }, label || element('i', {}, 'no class')),
    element('td', {}, bar),
    ...[...rates, total(own)].map((rate) => element('td', {}, rate > 0 ? formatRate(rate) : '·')),
  );
}

/** `labels` are the active model's. An earlier model's class shows while its rules still carry traffic. */
export function showTraffic(rates: Traffic | undefined, labels: string[]): void {
  const moving = inspected(rates ?? []).filter(({ packets }) => packets > 0);
  // By name, not by rate, so that rows stay where the eye left them.
  const classes = [...new Set([...labels, ...moving.map((cell) => cell.class)])]
    .sort(byName)
    .map((label) => ({ label, own: moving.filter((cell) => cell.class === label) }));
  const busiest = Math.max(...classes.map(({ own }) => total(own)));
  setContent(
    byId('traffic'),
    head(),
    element('tbody', {}, ...classes.map(({ label, own }) => row(label, own, busiest))),
  );
  setText(byId('traffic-note'), rates ? 'packets per second, by how they got their class' : 'no rates yet');
  const others = [...UNINSPECTED_PATHS].map(([path, name]) => `${formatRate(onPath(rates ?? [], path))} ${name}`);
  setText(byId('unclassified'), rates ? `Not inspected: ${others.join(', ')}.` : '');
}

import type { Switch } from './api.js';
import { arrange, byId, element, setContent, setText } from './dom.js';
import { formatBitRate, formatCount, formatRate, formatShare, plural, UNKNOWN } from './format.js';
import { total, type Traffic } from './rates.js';
import { collisionRate } from './traffic.js';

const NAMED_IN_SUMMARY = 3;

const links = new Map<string, HTMLAnchorElement>();

const stateBadge = ({ state }: Switch) => element('span', { className: `state ${state}` }, state);

function fleetLink(one: Switch, isSelected: boolean): HTMLElement {
  const link = links.get(one.id) ?? element('a', { href: `#switch=${one.id}` });
  links.set(one.id, link);
  const model = one.model ?? 'no model';
  link.ariaCurrent = String(isSelected);
  link.title = [`${one.id}: ${model}`, ...one.problems].join('\n');
  setContent(link, element('span', {}, one.id), element('span', { className: 'quiet' }, model), stateBadge(one));
  return link;
}

export function showFleet(switches: Switch[], selected: Switch): void {
  const troubled = switches.filter(({ state }) => state !== 'ready');
  // A long list may hide them below its edge.
  const named = troubled.slice(0, NAMED_IN_SUMMARY).map(({ id, state }) => `${id} is ${state}`);
  const summary = [`${switches.length - troubled.length} of ${switches.length} switches ready`, ...named].join(' · ');
  const isFleet = switches.length > 1;
  setText(byId('summary'), isFleet ? summary : '');
  byId('fleet').hidden = !isFleet;
  arrange(
    byId('fleet'),
    switches.map((one) => fleetLink(one, one === selected)),
  );
}

function figure(name: string, value: string, note: string): HTMLElement {
  return element(
    'div',
    {},
    element('dt', { className: 'quiet' }, name),
    element('dd', { className: 'value' }, value),
    element('dd', { className: 'quiet' }, note),
  );
}

export function showOverview(one: Switch, rates: Traffic | undefined): void {
  const { id, address, program, problems, flowRules, drift } = one;
  document.title = `${id}: ${one.state} · Jewel`;
  setText(byId('switch-id'), id);
  setContent(byId('state'), stateBadge(one));
  const shape = program
    ? [`program ${program.name}`, plural(program.slots, 'slot'), plural(program.banks, 'bank')]
    : [];
  setText(byId('program'), [address, ...shape].join(' · '));
  setText(byId('problems'), problems.join('\n'));
  setContent(
    byId('figures'),
    figure(
      'Packets per second',
      rates ? formatRate(total(rates)) : UNKNOWN,
      rates ? formatBitRate(total(rates, 'bytes')) : '',
    ),
    figure('Collision rate', formatShare(collisionRate(rates ?? [])), 'of inspected packets'),
    ...flowRules.map(({ family, used, capacity }) =>
      figure(
        `${family.replace('ip', 'IP')} table use`,
        formatShare(used / capacity),
        `${formatCount(used)} of ${plural(capacity, 'rule')}`,
      ),
    ),
    figure('Drift', formatShare(drift), drift === null ? 'no estimate' : 'from the training mix'),
  );
}

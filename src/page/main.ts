// The status page: asks for a token, polls the API, and hands the answers to each part of the page.
import type { Policy } from '../control/settings/policy.js';
import { type ModelSummary, read, type Switch, token, TokenRefused } from './api.js';
import { byId, setText } from './dom.js';
import { handleModelControls, showModels } from './models.js';
import { showFleet, showOverview } from './overview.js';
import { handlePolicyControls, policyPath, showPolicy } from './policy.js';
import { RateMeter } from './rates.js';
import { showTraffic } from './traffic.js';
import { showVerdicts, stopVerdicts } from './verdicts.js';

const POLL_PAUSE_MS = 1000;

const meters = new Map<string, RateMeter>();
const tokenInput = byId<HTMLInputElement>('token');
let selectedId: string | undefined;
let updatedAt: Date | undefined;
/** Aborted when a later poll begins, so that old answers are never drawn over new ones. */
let latestPoll = new AbortController();

async function load() {
  const [switches, models] = await Promise.all([read<Switch[]>('switches'), read<ModelSummary[]>('models')]);
  const selected = switches.find(({ id }) => id === selectedId) ?? switches[0];
  return { switches, models, selected, policy: await read<Policy>(policyPath(selected.id)) };
}

function show({ switches, models, selected, policy }: Awaited<ReturnType<typeof load>>): void {
  for (const { id, traffic, countedAtMs, program } of switches) {
    // What a switch counted while it was out of reach arrives all at once, and is no rate.
    const meter = (program && meters.get(id)) ?? new RateMeter();
    if (program) meter.add(traffic, countedAtMs);
    meters.set(id, meter);
  }
  const rates = meters.get(selected.id)!.rates();
  const model = models.find(({ name }) => name === selected.model);
  showFleet(switches, selected);
  showOverview(selected, rates);
  showTraffic(rates, model?.labels ?? []);
  showVerdicts(selected.id);
  showModels(selected, models, switches.length);
  showPolicy(selected.id, policy, model);
  updatedAt = new Date();
  byId('status').hidden = false;
  showTrouble('');
}

function showTrouble(message: string): void {
  setText(byId('banner'), message);
  byId('status').classList.toggle('stale', message !== '');
}

function showOutage({ message }: Error): void {
  const age = updatedAt ? ` What you see is from ${updatedAt.toLocaleTimeString('en-GB')}.` : '';
  showTrouble(`${message}${age} Trying again every second.`);
  document.title = 'No answer · Jewel';
  stopVerdicts();
}

function askForToken(reason = ''): void {
  latestPoll.abort();
  token.forget();
  stopVerdicts();
  updatedAt = undefined;
  showTrouble(reason);
  setText(byId('summary'), '');
  document.title = 'Jewel';
  byId('status').hidden = byId('sign-out').hidden = true;
  byId('sign-in').hidden = false;
  tokenInput.focus();
}

/** Polls now, and from then on. */
async function refresh(): Promise<void> {
  if (token.get() === null) return askForToken();
  byId('sign-in').hidden = true;
  byId('sign-out').hidden = false;
  latestPoll.abort();
  const { signal } = (latestPoll = new AbortController());
  const answer = await load().catch((error: Error) => error);
  if (signal.aborted) return;
  if (answer instanceof TokenRefused) return askForToken(answer.message);
  setTimeout(() => void (signal.aborted || refresh()), POLL_PAUSE_MS);
  if (answer instanceof Error) showOutage(answer);
  else show(answer);
}

function followAddress(): Promise<void> {
  // In a token, a plus is a plus.
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B'));
  selectedId = fragment.get('switch') ?? undefined;
  if (fragment.has('token')) {
    token.set(fragment.get('token')!);
    fragment.delete('token');
    history.replaceState(null, '', fragment.size > 0 ? `#${fragment}` : location.pathname);
  }
  return refresh();
}

byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  token.set(tokenInput.value);
  tokenInput.value = '';
  void refresh();
};
byId('sign-out').onclick = () => askForToken();
handleModelControls(refresh);
handlePolicyControls(refresh);
onhashchange = followAddress;
await followAddress();

import type { FlowEvent } from '../control/reporting/events.js';
import { events } from './api.js';
import { byId, element, setContent, setText } from './dom.js';

const ROWS = 10;
const PROTOCOL_NAMES: Record<number, string> = { 6: 'TCP', 17: 'UDP' };

let stream: { id: string; stop: AbortController } | undefined;
let recent: { id?: string; verdicts: (FlowEvent & { time: Date })[] } = { verdicts: [] };
let failure = '';

const endpoint = (address: string, port: number) => `${address.includes(':') ? `[${address}]` : address}:${port}`;

async function listen(id: string): Promise<void> {
  const own = (stream = { id, stop: new AbortController() });
  try {
    for await (const batch of events(id, own.stop.signal)) {
      const time = new Date();
      const verdicts = batch.flatMap((event) => (event.type === 'verdict' ? { ...event, time } : []));
      recent.verdicts = [...verdicts.reverse(), ...recent.verdicts].slice(0, ROWS);
      failure = '';
    }
  } catch (error) {
    if (stream === own) failure = `interrupted: ${(error as Error).message}`;
  }
  // The next poll opens another.
  if (stream === own) stream = undefined;
}

export function stopVerdicts(): void {
  stream?.stop.abort();
  stream = undefined;
}

/** Draws once a poll, however fast the verdicts come. */
export function showVerdicts(id: string): void {
  const isPaused = byId<HTMLInputElement>('pause').checked;
  // A browser has six connections to a host, and a tab in the background should not hold one.
  const listens = !isPaused && !document.hidden;
  if (stream?.id !== id || !listens) stopVerdicts();
  if (recent.id !== id) recent = { id, verdicts: [] };
  else if (isPaused) return;
  if (!stream && listens) void listen(id);

  const rows = recent.verdicts.map(({ time, src, srcPort, dst, dstPort, protocol, class: label }) => {
    const clock = time.toLocaleTimeString('en-GB');
    const cells = [clock, endpoint(src, srcPort), endpoint(dst, dstPort), PROTOCOL_NAMES[protocol], label];
    return element('tr', {}, ...cells.map((text) => element('td', {}, text)));
  });
  setContent(byId('verdicts'), ...rows);
  setText(byId('verdicts-note'), failure || (rows.length === 0 ? 'none since you opened this switch' : ''));
}

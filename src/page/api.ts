import type { z } from 'zod';
import type { summarySchema } from '../api/model-routes.js';
import type { problemSchema } from '../api/problems.js';
import type { switchSchema } from '../api/switch-view.js';
import type { DaemonEvent } from '../control/reporting/events.js';

export type Switch = z.output<typeof switchSchema>;
export type ModelSummary = z.output<typeof summarySchema>;

const TOKEN_KEY = 'jewel-token';
/** A change waits for the switches, and a rollout for many of them, so only reads have a deadline. */
const READ_DEADLINE_MS = 5000;

/** It lasts as long as the tab, and is no cookie, so no other site can have it sent. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (secret: string) => sessionStorage.setItem(TOKEN_KEY, secret.trim()),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

export class TokenRefused extends Error {
  constructor() {
    super('The daemon does not accept that token.');
  }
}

async function refusal(response: Response): Promise<Error> {
  if (response.status === 401) return new TokenRefused();
  if (response.status === 403)
    return new Error(
      'This token is read-only, so nothing was changed. Choose “Change token” and enter an admin token.',
    );
  // From a proxy, say.
  if (!response.headers.get('content-type')?.includes('problem+json'))
    return new Error(`The daemon does not answer (HTTP ${response.status}).`);
  const { detail, problems = [] } = (await response.json()) as z.output<typeof problemSchema>;
  return new Error([detail, ...problems.filter((problem) => !detail.includes(problem))].join('\n• '));
}

async function request(path: string, options: RequestInit): Promise<Response> {
  const secret = token.get() ?? '';
  // fetch throws on other characters, which would look like a daemon that is gone.
  if (!/^[!-~]+$/.test(secret)) throw new TokenRefused();
  const headers = { authorization: `Bearer ${secret}` };
  const response = await fetch(`api/v1/${path}`, { ...options, headers, cache: 'no-store' }).catch(() => {
    const doubt = options.method ? ' The change may or may not have been made.' : '';
    throw new Error(`The daemon does not answer.${doubt}`);
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

export async function read<Answer>(path: string): Promise<Answer> {
  return (await (await request(path, { signal: AbortSignal.timeout(READ_DEADLINE_MS) })).json()) as Answer;
}

export async function change<Answer>(method: 'PUT' | 'POST', path: string, content: object = {}): Promise<Answer> {
  const body = content instanceof Blob ? content : JSON.stringify(content);
  return (await (await request(path, { method, body })).json()) as Answer;
}

/** One switch's events, a batch at a time. EventSource cannot send a token. */
export async function* events(id: string, signal: AbortSignal): AsyncGenerator<DaemonEvent[]> {
  const { body } = await request(`events?switch=${id}`, { signal });
  const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop()!;
    yield lines.flatMap((line) => (line.startsWith('data:') ? (JSON.parse(line.slice(5)) as DaemonEvent) : []));
  }
}

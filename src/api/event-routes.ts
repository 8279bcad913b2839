import type { ServerResponse } from 'node:http';
import { z } from 'zod';
import { MEBIBYTE } from '../common/files.js';
import type { DaemonEvent } from '../control/reporting/events.js';
import { sendProblem } from './problems.js';
import type { Routes } from './routes.js';

const MAX_SUBSCRIBERS = 64;
const MAX_UNSENT_BYTES = MEBIBYTE;
/** Often enough that proxies keep the stream open. */
const KEEP_ALIVE_MS = 15_000;

export const eventRoutes: Routes = (app, { daemon }, done) => {
  const { events, metrics } = daemon.services;
  const subscribers = new Set<ServerResponse>();
  app.addHook('preClose', (closed) => {
    for (const response of subscribers) response.destroy();
    closed();
  });

  const schema = {
    summary: 'Stream verdicts and changes of state, as server-sent events',
    querystring: z.strictObject({ switch: z.string().optional() }),
  };
  app.get('/events', { schema, exposeHeadRoute: false }, ({ query }, reply) => {
    if (query.switch !== undefined) daemon.get(query.switch);
    if (subscribers.size >= MAX_SUBSCRIBERS)
      return sendProblem(reply, 429, `${MAX_SUBSCRIBERS} event streams are open already`);
    const response = reply.hijack().raw;
    const send = (text: string) => {
      if (response.destroyed) return;
      if (response.writableLength <= MAX_UNSENT_BYTES) return void response.write(text);
      metrics.subscribersCut.inc();
      response.destroy();
    };
    const forward = (event: DaemonEvent) => {
      if ('switch' in event && event.switch !== (query.switch ?? event.switch)) return;
      send(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    };
    const keepAlive = setInterval(() => send(':\n\n'), KEEP_ALIVE_MS);
    response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
    subscribers.add(response);
    events.on('event', forward);
    response.on('close', () => {
      subscribers.delete(response);
      events.off('event', forward);
      clearInterval(keepAlive);
    });
    send(':\n\n');
    return reply;
  });
  done();
};

import swagger from '@fastify/swagger';
import Fastify, { type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import type { z } from 'zod';
import { parseJson, validate } from '../common/documents.js';
import { decodeText, MEBIBYTE } from '../common/files.js';
import type { Daemon } from '../control/daemon.js';
import { requireToken } from './auth.js';
import { eventRoutes } from './event-routes.js';
import { flowRoutes } from './flow-routes.js';
import { modelRoutes } from './model-routes.js';
import { handleError, sendProblem } from './problems.js';
import { statusPage } from './status-page.js';
import { switchRoutes } from './switch-routes.js';

const REQUEST_TIMEOUT_MS = 60_000;
const PART_NAMES: Record<string, string> = { body: 'the body', params: 'the path', querystring: 'the query' };

function healthRoutes(app: FastifyInstance, daemon: Daemon): void {
  const open = (summary: string) => ({ schema: { summary, security: [] } });
  app.get('/healthz', open('Whether the daemon is alive'), () => ({ status: 'ok' }));
  app.get('/readyz', open('Whether every switch is bound and loaded'), (_request, reply) => {
    // The reasons name addresses and files, so they need a token.
    const waiting = [...daemon.switches.values()].flatMap(({ id, condition: { state } }) =>
      state === 'ready' ? [] : `${id} is ${state}`,
    );
    return waiting.length > 0 ? sendProblem(reply, 503, waiting.join('; ')) : { status: 'ready' };
  });
  app.get('/metrics', open('Prometheus metrics'), async (_request, reply) =>
    reply.type(daemon.services.metrics.registry.contentType).send(await daemon.scrape()),
  );
  app.get('/openapi.json', open('This description'), () => app.swagger());
}

export async function buildApp(daemon: Daemon): Promise<FastifyInstance> {
  const loggerInstance: FastifyBaseLogger = daemon.services.log.child({}, { level: 'warn' });
  const app: FastifyInstance = Fastify({
    loggerInstance,
    bodyLimit: MEBIBYTE,
    requestTimeout: REQUEST_TIMEOUT_MS,
    frameworkErrors: (error, request, reply) => void handleError(error, request, reply),
    https: daemon.config.api.tls ?? null,
  });

  // Whatever its stated type, a body is JSON. That lets a bare `curl -d` work, and the token rules out forged forms.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request: unknown, body: Buffer) =>
    Promise.resolve().then(() =>
      body.length > 0 ? parseJson(decodeText(body, PART_NAMES.body), PART_NAMES.body) : undefined,
    ),
  );
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => (value) => {
    try {
      return { value: validate(schema, value, PART_NAMES[httpPart!]) };
    } catch (error) {
      return { error: error as Error };
    }
  });
  // The type checker holds responses to their schemas.
  app.setSerializerCompiler(() => JSON.stringify);
  app.setErrorHandler(handleError);
  app.setNotFoundHandler(({ method, url }, reply) =>
    sendProblem(reply, 404, `no route ${method} ${url.split('?')[0]}`),
  );

  await app.register(swagger, {
    transform: jsonSchemaTransform,
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Jewel', version: '1' },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
  });
  healthRoutes(app, daemon);
  statusPage(app);
  await app.register(
    async (api) => {
      api.addHook(
        'onRequest',
        requireToken(() => daemon.tokens),
      );
      for (const routes of [modelRoutes, switchRoutes, flowRoutes, eventRoutes]) await api.register(routes, { daemon });
    },
    { prefix: '/api/v1' },
  );
  return app;
}

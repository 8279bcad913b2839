import { z } from 'zod';
import type { StoredModel } from '../control/store/model-store.js';
import { nameSchema } from '../control/settings/values.js';
import { leafCount, MODEL_LIMITS, modelSchema, MODES } from '../forest/model.js';
import { actorOf } from './auth.js';
import { answers, type Routes } from './routes.js';

const params = z.object({ name: nameSchema });

export const summarySchema = z.object({
  name: z.string(),
  digest: z.string(),
  mode: z.enum(MODES),
  n: z.int().optional(),
  labels: z.array(z.string()),
  features: z.array(z.string()),
  leaves: z.array(z.int()).describe('Of each tree.'),
});

function summarise({
  name,
  digest,
  model: { mode, n, labels, features, trees },
}: StoredModel): z.output<typeof summarySchema> {
  return {
    name,
    digest,
    mode,
    n,
    labels,
    features: features.map((feature) => feature.name),
    leaves: trees.map(leafCount),
  };
}

export const modelRoutes: Routes = (app, { daemon }, done) => {
  const { models, log } = daemon.services;

  app.get(
    '/models',
    { schema: { summary: 'List the stored models', response: answers({ 200: z.array(summarySchema) }) } },
    () => models.list().map(summarise),
  );

  app.get(
    '/models/:name',
    { schema: { summary: 'Download a model', params, response: answers({ 200: modelSchema }) } },
    (request) => models.get(request.params.name).model,
  );

  app.put(
    '/models/:name',
    {
      bodyLimit: MODEL_LIMITS.bytes,
      schema: {
        summary: 'Store a model',
        params,
        body: modelSchema,
        response: answers({ 200: summarySchema, 201: summarySchema }),
      },
    },
    async (request, reply) => {
      const isNew = await models.put(request.params.name, request.body);
      const stored = models.get(request.params.name);
      const by = actorOf(request);
      log.info({ by, model: stored.name, digest: stored.digest }, `${by} stored a model`);
      models.planner.prepare(stored);
      return reply.code(isNew ? 201 : 200).send(summarise(stored));
    },
  );

  app.delete(
    '/models/:name',
    { schema: { summary: 'Delete a model', params, response: answers({ 204: z.undefined() }) } },
    async (request, reply) => {
      await models.delete(request.params.name);
      const by = actorOf(request);
      log.info({ by, model: request.params.name }, `${by} deleted a model`);
      return reply.code(204).send();
    },
  );
  done();
};

import { z } from 'zod';
import { readProgram } from '../bfrt/program.js';
import { resolvePolicy } from '../control/configured.js';
import { checkRollout, checkSwap, deployPipeline, rollBack, rollOut, swapModel } from '../control/deployments.js';
import type { ManagedSwitch } from '../control/managed-switch.js';
import { labelledPolicy, policySchema } from '../control/settings/policy.js';
import { targetsSchema } from '../control/settings/targets.js';
import { nameSchema } from '../control/settings/values.js';
import { actorOf } from './auth.js';
import { answers, dryRunQuery, type Routes, switchParams as params } from './routes.js';
import { switchSchema, viewSwitch } from './switch-view.js';

const oneSwitch = answers({ 200: switchSchema });
const manySwitches = answers({ 200: z.array(switchSchema) });

const pipelineRequest = z.strictObject({
  folder: z
    .string()
    .regex(/^\/[^\0]*$/, 'expected an absolute path')
    .describe('The compiler’s output, on the daemon’s host.'),
  model: nameSchema,
  disruptive: z.literal(true, 'expected true, to confirm that the switch may stop forwarding and lose its flow rules'),
});

const rolloutRequest = z.strictObject({
  name: nameSchema,
  switches: z.array(z.string()).min(1).optional().describe('In this order; all, if left out.'),
});

const policyOf = ({ record }: ManagedSwitch) => labelledPolicy(record.state.policy, record.activeModel);

export const switchRoutes: Routes = (app, { daemon }, done) => {
  const { models } = daemon.services;

  app.get('/switches', { schema: { summary: 'List the switches', response: manySwitches } }, () =>
    [...daemon.switches.values()].map(viewSwitch),
  );

  app.get('/switches/:id', { schema: { summary: 'Show a switch', params, response: oneSwitch } }, (request) =>
    viewSwitch(daemon.get(request.params.id)),
  );

  app.put(
    '/switches/:id/model',
    {
      schema: {
        summary: 'Swap the model',
        params,
        querystring: dryRunQuery,
        body: z.strictObject({ name: nameSchema }),
        response: oneSwitch,
      },
    },
    async (request) => {
      const target = daemon.get(request.params.id);
      const { name } = models.get(request.body.name);
      await (request.query.dryRun ? checkSwap(target, name) : swapModel(target, name, actorOf(request)));
      return viewSwitch(target);
    },
  );

  app.post(
    '/switches/:id/rollback',
    { schema: { summary: 'Go back to the previous model', params, response: oneSwitch } },
    async (request) => {
      const target = daemon.get(request.params.id);
      await rollBack(target, actorOf(request));
      return viewSwitch(target);
    },
  );

  app.post(
    '/rollout',
    {
      schema: {
        summary: 'Swap many switches in turn, and undo that at the first failure',
        querystring: dryRunQuery,
        body: rolloutRequest,
        response: manySwitches,
      },
    },
    async (request) => {
      const targets = [...new Set(request.body.switches ?? daemon.switches.keys())].map((id) => daemon.get(id));
      const { name } = models.get(request.body.name);
      await (request.query.dryRun ? checkRollout(targets, name) : rollOut(targets, name, actorOf(request)));
      return targets.map(viewSwitch);
    },
  );

  app.put(
    '/switches/:id/pipeline',
    {
      schema: {
        summary: 'Push another pipeline, which stops traffic',
        params,
        body: pipelineRequest,
        response: oneSwitch,
      },
    },
    async (request) => {
      const target = daemon.get(request.params.id);
      await deployPipeline(target, await readProgram(request.body.folder), request.body.model, actorOf(request));
      return viewSwitch(target);
    },
  );

  const policy = answers({ 200: policySchema });
  app.get(
    '/switches/:id/policy',
    { schema: { summary: 'Show what happens to each class', params, response: policy } },
    (request) => policyOf(daemon.get(request.params.id)),
  );

  app.put(
    '/switches/:id/policy',
    { schema: { summary: 'Replace the policy', params, body: policySchema, response: policy } },
    async (request) => {
      const target = daemon.get(request.params.id);
      const { record } = target;
      await target.withSwitch((reconciler) =>
        reconciler.setPolicy(resolvePolicy(request.body, record.activeModel, record, models), actorOf(request)),
      );
      return policyOf(target);
    },
  );

  const targets = answers({ 200: targetsSchema });
  app.get(
    '/switches/:id/targets',
    { schema: { summary: 'Show which traffic is inspected', params, response: targets } },
    (request) => daemon.get(request.params.id).record.state.targets,
  );

  app.put(
    '/switches/:id/targets',
    { schema: { summary: 'Replace the targets', params, body: targetsSchema, response: targets } },
    async (request) => {
      await daemon
        .get(request.params.id)
        .withSwitch((reconciler) => reconciler.setTargets(request.body, actorOf(request)));
      return request.body;
    },
  );
  done();
};

import { z } from 'zod';
import { deleteFlows, listFlows } from '../control/flows.js';
import { flowMatchSchema } from '../control/settings/targets.js';
import { actorOf } from './auth.js';
import { answers, type Routes, switchParams as params } from './routes.js';

const MAX_PAGE = 10_000;

const wholeNumber = (max: number) =>
  z.string().regex(/^\d+$/, 'expected a whole number').transform(Number).pipe(z.int().max(max));

const filterSchema = flowMatchSchema.extend({
  class: z.string().optional(),
  srcPort: wholeNumber(65_535).optional(),
  dstPort: wholeNumber(65_535).optional(),
  // Also as a listed flow shows it.
  protocol: z
    .enum(['tcp', 'udp', '6', '17'])
    .transform((name) => (name === 'tcp' || name === '6' ? 'tcp' : 'udp'))
    .optional(),
});

const pageQuery = filterSchema.extend({
  limit: wholeNumber(MAX_PAGE).default(100),
  cursor: wholeNumber(2 ** 31).default(0),
});

const deleteQuery = filterSchema
  .extend({ all: z.stringbool().default(false) })
  .refine(({ all, ...filter }) => all || Object.keys(filter).length > 0, 'expected a filter, or all=true');

const pageSchema = z.object({
  flows: z.array(
    z.object({
      src: z.string(),
      dst: z.string(),
      srcPort: z.int(),
      dstPort: z.int(),
      protocol: z.int(),
      class: z.string(),
    }),
  ),
  total: z.int().describe('On all pages.'),
  next: z.int().optional().describe('The cursor of the next page.'),
});

export const flowRoutes: Routes = (app, { daemon }, done) => {
  app.get(
    '/switches/:id/flows',
    {
      schema: {
        summary: 'List the flows that have a rule',
        params,
        querystring: pageQuery,
        response: answers({ 200: pageSchema }),
      },
    },
    ({ params: { id }, query: { cursor, limit, ...filter } }) => listFlows(daemon.get(id), filter, cursor, limit),
  );

  app.delete(
    '/switches/:id/flows',
    {
      schema: {
        summary: 'Have flows classified afresh',
        params,
        querystring: deleteQuery,
        response: answers({ 200: z.object({ deleted: z.int() }) }),
      },
    },
    async (request) => ({ deleted: await deleteFlows(daemon.get(request.params.id), request.query, actorOf(request)) }),
  );
  done();
};

import type { FastifyPluginCallbackZod } from 'fastify-type-provider-zod';
import { z } from 'zod';
import type { Daemon } from '../control/daemon.js';
import { problemSchema } from './problems.js';

export type Routes = FastifyPluginCallbackZod<{ daemon: Daemon }>;

/** A route's responses: the given ones, or a problem. */
export const answers = <Responses extends object>(responses: Responses) => ({ ...responses, default: problemSchema });

export const switchParams = z.object({ id: z.string() });

export const dryRunQuery = z.strictObject({
  dryRun: z.stringbool().default(false).describe('Check everything and change nothing.'),
});

import { STATUS_CODES } from 'node:http';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { InputError } from '../common/errors.js';
import { ConflictError, NotFoundError, SwitchError } from '../control/errors.js';
import { StorageError } from '../control/store/state-folder.js';

/** RFC 9457. */
export const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  problems: z.array(z.string()).optional().describe('Each thing that does not fit.'),
});

/** The first that matches counts. */
const STATUSES = [
  [NotFoundError, 404],
  [ConflictError, 409],
  [InputError, 400],
  [SwitchError, 503],
  [StorageError, 507],
] as const;

export function sendProblem(
  reply: FastifyReply,
  status: number,
  detail: string,
  problems: string[] = [],
): FastifyReply {
  const problem = {
    type: 'about:blank',
    title: STATUS_CODES[status],
    status,
    detail,
    ...(problems.length > 0 && { problems }),
  };
  return reply.code(status).type('application/problem+json').send(JSON.stringify(problem));
}

export function handleError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const status = STATUSES.find(([kind]) => error instanceof kind)?.[1] ?? error.statusCode ?? 500;
  if (status === 500) {
    request.log.error({ err: error }, 'a request failed');
    return sendProblem(reply, status, 'the daemon failed; its log has the reason');
  }
  return sendProblem(reply, status, error.message, error instanceof ConflictError ? error.problems : []);
}

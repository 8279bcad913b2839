import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Token } from '../control/settings/config.js';
import { sendProblem } from './problems.js';

const READING_METHODS = ['GET', 'HEAD'];

const holders = new WeakMap<FastifyRequest, Token>();

/** Of equal length whatever the secret, so that comparing them takes equal time. */
const fingerprint = (secret: string) => createHash('sha256').update(secret).digest();

/** A hook that refuses a request before its body is read. `tokens` is asked each time, as a reload changes them. */
export function requireToken(tokens: () => Token[]) {
  return (request: FastifyRequest, reply: FastifyReply, proceed: () => void): void => {
    const given = fingerprint(/^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '');
    const token = tokens().find(({ secret }) => timingSafeEqual(fingerprint(secret), given));
    if (!token) {
      sendProblem(
        reply.header('www-authenticate', 'Bearer'),
        401,
        'expected the header "Authorization: Bearer TOKEN" with a valid token',
      );
    } else if (token.role !== 'admin' && !READING_METHODS.includes(request.method)) {
      sendProblem(reply, 403, `the token ${token.name} is read-only`);
    } else {
      holders.set(request, token);
      proceed();
    }
  };
}

/** Who sent a request, for the log. */
export function actorOf(request: FastifyRequest): string {
  return `token ${holders.get(request)?.name} from ${request.ip}`;
}

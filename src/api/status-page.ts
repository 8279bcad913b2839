import { readFile } from 'node:fs/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { codeOf } from '../common/errors.js';
import { packagePath } from '../common/files.js';

/** The page loads only its own files, talks only to this daemon, and cannot turn text into markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

async function sendFile(reply: FastifyReply, path: string, type: string): Promise<void> {
  try {
    const content = await readFile(packagePath(path));
    await reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    reply.callNotFound();
  }
}

/** Serves src/page. Its files hold no data, so they need no token. */
export function statusPage(app: FastifyInstance): void {
  const hidden = { schema: { hide: true } };
  app.get('/', { schema: { summary: 'The status page', security: [] } }, (_request, reply) =>
    sendFile(reply, 'src/page/index.html', 'text/html'),
  );
  app.get('/page/style.css', hidden, (_request, reply) => sendFile(reply, 'src/page/style.css', 'text/css'));
  app.get('/page/icon.svg', hidden, (_request, reply) => sendFile(reply, 'src/page/icon.svg', 'image/svg+xml'));
  app.get<{ Params: { name: string } }>('/page/:name(^[a-z-]{1,32}).js', hidden, ({ params }, reply) =>
    sendFile(reply, `dist/page/${params.name}.js`, 'text/javascript'),
  );
}

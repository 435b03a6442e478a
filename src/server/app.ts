import { Hono, type HonoRequest } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { critical, explained, MirrorError, messageOf } from '../base/errors.ts';
import { Refusal } from '../control/refusal.ts';
import { accessOf } from '../control/tokens.ts';
import { DefinitionError } from '../definition/problem.ts';
import { createMetrics } from './metrics.ts';
import { openApiDocument } from './openapi.ts';
import { type Context, type Operation, perform, serverOf } from './operation.ts';
import { OPERATIONS } from './operations.ts';
import { API_ROOT, type ErrorBody, type OperationName, ROUTES, takesQuery } from './routes.ts';

const BODY_BYTES_MAX = 8 * 2 ** 20;

const refusal = (message: string, hint: string): ErrorBody => ({ error: { message, hint } });

async function bodyOf(request: HonoRequest): Promise<object> {
  try {
    return JSON.parse((await request.text()) || '{}');
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw critical('The body is not JSON.', { hint: `See ${API_ROOT}/openapi.json.` });
  }
}

export function createApp(context: Context, isReady: () => boolean): Hono {
  const app = new Hono();
  const metrics = createMetrics(serverOf(context));
  app.get('/healthz', (c) => c.text('ok\n'));
  app.get('/readyz', (c) => (isReady() ? c.text('ok\n') : c.text('not ready\n', 503)));

  app.use(async (c, next) => {
    const access = await accessOf(context.store, /^Bearer (.+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '');
    if (!access)
      return c.json(
        refusal(
          'The server does not know this token.',
          'Give one with --token, CHAINMIRROR_TOKEN or "chainmirror login".',
        ),
        401,
      );
    const onlyReads = c.req.method === 'GET' || c.req.path === API_ROOT + ROUTES.validatePipeline[1];
    if (access === 'read' && !onlyReads)
      return c.json(refusal('This token is read-only.', 'Use one that can write.'), 403);
    return next();
  });
  app.use(
    bodyLimit({
      maxSize: BODY_BYTES_MAX,
      onError: (c) => c.json(refusal(`The request is over ${BODY_BYTES_MAX / 2 ** 20} MiB.`, 'Send less.'), 413),
    }),
  );

  app.get('/metrics', async (c) => c.text(await metrics.metrics(), 200, { 'content-type': metrics.contentType }));
  app.get(`${API_ROOT}/openapi.json`, (c) => c.json(openApiDocument()));
  for (const name of Object.keys(ROUTES) as OperationName[]) {
    const [method, path] = ROUTES[name];
    app.on(method, API_ROOT + path, async (c) => {
      const given = { ...(takesQuery(method) ? c.req.query() : await bodyOf(c.req)), ...c.req.param() };
      return c.json((await perform(OPERATIONS[name] as Operation, given, context)) as object);
    });
  }

  app.notFound((c) => c.json(refusal('The API has no such path.', `See ${API_ROOT}/openapi.json.`), 404));
  app.onError((thrown, c) => {
    const error = explained(thrown);
    const known = error instanceof MirrorError ? error : undefined;
    const body: ErrorBody = {
      error: {
        message: messageOf(error),
        hint: known?.hint,
        problems: error instanceof DefinitionError ? error.problems : undefined,
      },
    };
    if (error instanceof Refusal) return c.json(body, error.reason === 'missing' ? 404 : 409);
    return c.json(body, known ? (known.kind === 'critical' ? 400 : 503) : 500);
  });
  return app;
}

import { type Context, Hono, type HonoRequest } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { critical } from '../base/errors.ts';
import { flawIn } from '../base/json-flaws.ts';
import { type Caller, callerOf } from '../control/access/sessions.ts';
import type { Store } from '../control/store.ts';
import { createAllowances, REQUESTS_MAX } from './allowance.ts';
import { type Answer, type Call, failure } from './answer.ts';
import { otherHost, otherSite, securityHeaders } from './guards.ts';
import { openApiDocument } from './openapi.ts';
import { servePages } from './pages.ts';
import { API_ROOT, type ErrorBody, type OperationName, onlyReads, ROUTES, takesQuery } from './routes.ts';

const BODY_BYTES_MAX = 8 * 2 ** 20;
const BODY_LEVELS_MAX = 64;

const refusal = (message: string, hint: string): ErrorBody => ({ error: { message, hint } });

async function bodyOf(request: HonoRequest): Promise<object> {
  const hint = `See ${API_ROOT}/openapi.json.`;
  let body: object;
  try {
    body = JSON.parse((await request.text()) || '{}');
  } catch {
    // The parser's own message quotes the body, which may hold a secret.
    throw critical('The body is not JSON.', { hint });
  }
  const flaw = flawIn(body, BODY_LEVELS_MAX, '__proto__');
  if (flaw) throw critical(`The body ${flaw}.`, { hint });
  return body;
}

const UNKNOWN = refusal(
  'The server does not know this token.',
  'Give one with --token, CHAINMIRROR_TOKEN or "chainmirror login". For a browser, run: chainmirror dashboard',
);

const TOO_MANY = refusal(
  `This token has made more than ${REQUESTS_MAX.aSecond} requests a second.`,
  'Wait a second, and ask less often. Give each program a token of its own: chainmirror token create NAME',
);

export type App = Hono<{ Variables: { caller: Caller } }>;

export interface AppParts {
  store: Store;
  /** The address that the server listens on. */
  host: string;
  isReady(): boolean;
  /** Milliseconds that never go back. */
  elapsed(): number;
  answer(call: Call): Promise<Answer>;
}

const send = (c: Context, { status, type, body }: Answer): Response =>
  c.body(body, status as ContentfulStatusCode, { 'content-type': type });

export function createApp({ store, host, isReady, elapsed, answer }: AppParts): App {
  const isAllowed = createAllowances(elapsed);
  const app: App = new Hono();
  app.use(securityHeaders);
  app.get('/healthz', (c) => c.text('ok\n'));
  app.get('/readyz', (c) => (isReady() ? c.text('ok\n') : c.text('not ready\n', 503)));
  app.get('*', servePages(store, host));

  app.use(async (c, next) => {
    const caller = await callerOf(
      store,
      /^Bearer (.+)$/i.exec(c.req.header('authorization') ?? '')?.[1] ?? '',
      Date.now(),
    );
    // Programs reach a server by any name, and no other site has their tokens.
    const isProgram = caller?.by === 'token' && !c.req.header('origin');
    const foreign = isProgram
      ? null
      : ((await otherSite(store, c.req)) ?? (caller && (await otherHost(store, host, c.req))));
    if (foreign) return c.json({ error: foreign }, 403);
    if (!caller || (caller.by === 'code' && `${c.req.method} ${c.req.path}` !== ROUTES.signIn.join(` ${API_ROOT}`)))
      return c.json(UNKNOWN, 401);
    if (!isAllowed(caller)) return c.json(TOO_MANY, 429, { 'retry-after': '1' });
    c.set('caller', caller);
    return next();
  });
  app.use(
    bodyLimit({
      maxSize: BODY_BYTES_MAX,
      onError: (c) => c.json(refusal(`The request is over ${BODY_BYTES_MAX / 2 ** 20} MiB.`, 'Send less.'), 413),
    }),
  );

  app.get('/metrics', async (c) => send(c, await answer({ name: 'metrics', given: {}, caller: c.var.caller })));
  app.get(`${API_ROOT}/openapi.json`, (c) => c.json(openApiDocument()));
  for (const name of Object.keys(ROUTES) as OperationName[]) {
    const [method, path] = ROUTES[name];
    app.on(method, API_ROOT + path, async (c) => {
      const { caller } = c.var;
      if (caller.readOnly && !onlyReads(name))
        return c.json(refusal('This token is read-only.', 'Use one that can write.'), 403);
      const given = { ...(takesQuery(method) ? c.req.query() : await bodyOf(c.req)), ...c.req.param() };
      return send(c, await answer({ name, given, caller }));
    });
  }

  app.notFound((c) => c.json(refusal('The API has no such path.', `See ${API_ROOT}/openapi.json.`), 404));
  app.onError((error, c) => send(c, failure(error)));
  return app;
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** A fake of the two calls that the sink makes, as no real registry installs from a package. */
export async function startSchemaRegistry(login: string) {
  const server = createServer(async (request, response) => {
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (request.headers.authorization !== `Basic ${btoa(login)}`) return send(401, { message: 'Unauthorized' });
    if (registry.failsWith) return send(registry.failsWith, { message: 'As asked' });
    if (request.url === '/subjects') return send(200, [...registry.subjects]);
    const [, subject] = /^\/subjects\/([^/]+)\/versions$/.exec(request.url) ?? [];
    if (!subject || request.method !== 'POST') return send(404, { message: 'Not found' });
    const { schema } = await json(request);
    if (!registry.schemas.includes(schema)) registry.schemas.push(schema);
    registry.subjects.add(subject);
    send(200, { id: registry.schemas.indexOf(schema) });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const registry = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** By id. */
    schemas: [null],
    subjects: new Set(),
    failsWith: null,
    close: () => server.close().closeAllConnections(),
  };
  return registry;
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/**
 * Stands before moto to give the faults that it never has. `meddle` gets each action, its input and a function that
 * passes an input on. It answers `[status, output]`, or nothing to let the request through.
 */
export async function startAwsFront(target: number) {
  const server = createServer(async (request, response) => {
    const { host, connection, 'content-length': _, ...headers } = request.headers;
    async function pass(input) {
      const reply = await fetch(`http://127.0.0.1:${target}`, { method: 'POST', headers, body: JSON.stringify(input) });
      return [reply.status, await reply.json()];
    }
    try {
      const input = JSON.parse(await text(request));
      const [status, output] = headers.authorization.includes('Credential=unknown/')
        ? awsError('UnrecognizedClientException', 'The security token included in the request is invalid.')
        : ((await front.meddle(headers['x-amz-target'].split('.')[1], input, pass)) ?? (await pass(input)));
      response
        .writeHead(status, { 'content-type': 'application/x-amz-json-1.0', 'x-amzn-requestid': 'front' })
        .end(JSON.stringify(output));
    } catch {
      response.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const front = {
    port: server.address().port,
    meddle: (_action, _input, _pass) => undefined,
    close: () => server.close().closeAllConnections(),
  };
  return front;
}

export const awsError = (name, message = 'As asked', status = 400) => [
  status,
  { __type: `com.amazon#${name}`, message },
];

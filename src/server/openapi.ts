import * as z from 'zod';
import { OPERATIONS } from './operations.ts';
import { API_ROOT, type OperationName, ROUTES, takesQuery } from './routes.ts';

const errorSchema = z.object({
  error: z.object({ message: z.string(), hint: z.string().optional(), problems: z.unknown().optional() }),
});

const asJson = (schema: unknown): object => ({ content: { 'application/json': { schema } } });

function describe(name: OperationName): object {
  const [method, path] = ROUTES[name];
  const { summary, input, output } = OPERATIONS[name];
  const { properties = {}, required = [] } = z.toJSONSchema(input, { io: 'input' });
  const isInPath = (key: string): boolean => path.includes(`:${key}`);
  const inBody = Object.entries(properties).filter(([key]) => !isInPath(key) && !takesQuery(method));
  const parameters = Object.entries(properties)
    .filter(([key]) => isInPath(key) || takesQuery(method))
    .map(([key, schema]) => ({
      name: key,
      in: isInPath(key) ? 'path' : 'query',
      required: required.includes(key),
      schema,
    }));
  const body = {
    type: 'object',
    properties: Object.fromEntries(inBody),
    required: required.filter((key) => !isInPath(key)),
  };
  return {
    operationId: name,
    summary,
    parameters,
    ...(inBody.length > 0 && { requestBody: asJson(body) }),
    responses: {
      200: { description: 'Done', ...asJson(z.toJSONSchema(output)) },
      default: {
        description: 'Refused, with the cause and the next step',
        ...asJson({ $ref: '#/components/schemas/Error' }),
      },
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const name of Object.keys(ROUTES) as OperationName[]) {
    const [method, route] = ROUTES[name];
    const path = API_ROOT + route.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [method.toLowerCase()]: describe(name) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Chainmirror', version: '1' },
    security: [{ token: [] }],
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      schemas: { Error: z.toJSONSchema(errorSchema) },
    },
    paths,
  };
}

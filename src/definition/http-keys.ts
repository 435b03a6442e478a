import * as z from 'zod';
import { parseHeaders, parseUrl } from './http.ts';
import { checked, choice, flag, scalar, text } from './keys.ts';
import { parseCount, parseSecretName } from './values.ts';

/** What a handler and a webhook both take. */
export const HTTP_KEYS = {
  url: text(parseUrl).describe('Where rows are posted. It may name variables of the environment.'),
  headers: z
    .record(z.string(), z.union([scalar, z.boolean()], 'must be text').nullable(), 'must be a map of names to values')
    .transform(checked(parseHeaders))
    .nullish()
    .describe('Headers of each request. Values may name variables of the environment.'),
  secret_name: text(parseSecretName).nullish().describe('The name of an httpauth secret, which adds one header.'),
  one_row_per_request: flag.nullish().describe('Posts one object at a time, in place of an array.'),
  payload_version: choice(['0', '1'])
    .nullish()
    .describe('0 (the default) for plain rows; 1 wraps each in metadata and data.'),
  timeout_ms: text(parseCount).nullish().describe('How many milliseconds an answer may take. By default, 5 minutes.'),
};

export const requestsOf = (node: z.output<z.ZodObject<typeof HTTP_KEYS>>) => ({
  url: node.url,
  headers: node.headers ?? {},
  secretName: node.secret_name ?? null,
  oneRowPerRequest: node.one_row_per_request ?? false,
  payloadVersion: node.payload_version === '1' ? (1 as const) : (0 as const),
  timeoutMs: node.timeout_ms ?? 300_000,
});

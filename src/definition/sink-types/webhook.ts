import { critical } from '../../base/errors.ts';
import type { Dialect } from '../definition.ts';
import { HTTP_KEYS, requestsOf } from '../http-keys.ts';
import { flag, text } from '../keys.ts';
import { VARIABLE } from '../variables.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface WebhookSinkDefinition extends SinkBase, ReturnType<typeof requestsOf> {
  type: 'webhook';
  /** Each has its own words for the operations of payload version 1. */
  dialect: Dialect;
  /** As written: a key, or a variable. */
  signingSecret: string | null;
  skipOnError: boolean;
  /** The most in one request. */
  request: { rows: number; bytes: number };
}

const REQUEST = { rows: 100, bytes: 1_000_000 };

/** The key that a Standard Webhooks secret stands for. */
export function signingKeyOf(secret: string): Buffer {
  const [, base64] = /^(?:whsec_)?([A-Za-z0-9+/]{32,}={0,2})$/.exec(secret.trim()) ?? [];
  if (base64) return Buffer.from(base64, 'base64');
  throw critical('a signing secret must be whsec_ and then at least 24 bytes in base64', {
    hint: 'Make one: echo whsec_$(openssl rand -base64 32)',
  });
}

function parseSigningSecret(typed: string): string {
  if (typed.search(VARIABLE) < 0) signingKeyOf(typed);
  return typed;
}

export const webhook = sinkKind({
  about: 'Posts each change to an HTTP endpoint.',
  keys: {
    ...HTTP_KEYS,
    signing_secret: text(parseSigningSecret)
      .nullish()
      .describe('whsec_ and at least 24 bytes in base64, to sign each request with. Best given as a variable.'),
    skip_on_error: flag
      .nullish()
      .describe('With true, a row for which the endpoint answers with an error is set aside.'),
  },
  define(node, base, { dialect }): WebhookSinkDefinition {
    const { rows = REQUEST.rows, bytes = REQUEST.bytes } = base.batching ?? {};
    return {
      ...base,
      ...(base.batching && { batching: { ...base.batching, rows } }),
      type: 'webhook',
      ...requestsOf(node),
      dialect,
      signingSecret: node.signing_secret ?? null,
      skipOnError: node.skip_on_error ?? false,
      request: { rows: node.one_row_per_request ? 1 : rows, bytes },
    };
  },
  // A URL changes when a key in it does, and that must not send all history again.
  destination: () => null,
});

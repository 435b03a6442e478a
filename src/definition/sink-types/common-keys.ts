import type * as z from 'zod';
import { critical } from '../../base/errors.ts';
import { parseSize } from '../../base/units.ts';
import { everyNode, from, primaryKey, text } from '../keys.ts';
import { shown } from '../redact.ts';
import { parseCount, parseMilliseconds, parseSecretName } from '../values.ts';
import type { Batching, Delivery } from './kind.ts';

/** Goldsky's default. */
const FLUSH_INTERVAL_MS = 1000;

function parseConfirmations(typed: string): number | 'final' {
  if (/^final(i[sz]ed)?$/i.test(typed.trim())) return 'final';
  if (/^\d{1,9}$/.test(typed.trim())) return Number(typed);
  throw critical(`${shown(typed)} is neither a number of blocks nor "final"`);
}

function parseBatchSize(typed: string): Pick<Batching, 'rows' | 'bytes'> {
  const bytes = parseSize(typed);
  return bytes === null ? { rows: parseCount(typed) } : { bytes };
}

export const COMMON_KEYS = {
  from,
  primary_key: primaryKey,
  confirmations: text(parseConfirmations, { examples: ['final', 12] })
    .nullish()
    .describe('How many blocks must follow one before its rows are sent, or final to wait for finality.'),
  batch_size: text(parseBatchSize, { examples: [1000, '128MB'] })
    .nullish()
    .describe('Holds rows back until there are this many, or this size of them, or batch_flush_interval is over.'),
  batch_flush_interval: text(parseMilliseconds, { examples: ['1s', '30min'] })
    .nullish()
    .describe('The longest that rows are held back, to be written together. By default 1s, if there is a batch_size.'),
  ...everyNode,
};

export type CommonNode = z.output<z.ZodObject<typeof COMMON_KEYS>>;

export const secretKey = text(parseSecretName).describe(
  'The name of the secret that holds the connection: MY_DB stands for CHAINMIRROR_SECRET_MY_DB.',
);

export function deliveryOf(node: CommonNode, defaults: Delivery = {}): Delivery {
  const confirmations = node.confirmations ?? defaults.confirmations;
  const waitMs = node.batch_flush_interval ?? defaults.batching?.waitMs ?? (node.batch_size ? FLUSH_INTERVAL_MS : null);
  return {
    ...(confirmations ? { confirmations } : {}),
    ...(waitMs !== null && { batching: { ...defaults.batching, ...node.batch_size, waitMs } }),
  };
}

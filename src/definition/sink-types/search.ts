import { critical } from '../../base/errors.ts';
import { text } from '../keys.ts';
import { secretKey } from './common-keys.ts';
import { type SinkBase, sinkKind } from './kind.ts';

export interface SearchSinkDefinition extends SinkBase {
  type: 'elasticsearch' | 'opensearch';
  secretName: string;
  index: string;
}

export const POSITIONS_INDEX = 'chainmirror-positions';

function parseIndex(typed: string): string {
  if (typed === POSITIONS_INDEX) throw critical('holds the bookkeeping', { hint: 'Choose another name.' });
  if (/^(?![-_+.])[^\\/*?"<>|,#:\s\p{Cc}\p{Lu}]+$/u.test(typed) && Buffer.byteLength(typed) <= 255) return typed;
  throw critical('is not the name of an index', { hint: 'Use up to 255 lowercase letters, digits and hyphens.' });
}

const kindOf = (type: SearchSinkDefinition['type'], product: string) =>
  sinkKind({
    about: `An index in ${product}.`,
    keys: {
      secret_name: secretKey,
      index: text(parseIndex).describe('The name of the index, or of an alias of one. It is created if missing.'),
    },
    define: (node, base): SearchSinkDefinition => ({ ...base, type, secretName: node.secret_name, index: node.index }),
    destination: ({ secretName, index }: SearchSinkDefinition) => [secretName, index],
  });

export const elasticsearch = kindOf('elasticsearch', 'Elasticsearch');
export const opensearch = kindOf('opensearch', 'OpenSearch');

import type { Problem } from '../../definition/problem.ts';
import type { SearchSinkDefinition } from '../../definition/sink-types/search.ts';
import type { Column } from '../../engine/columns.ts';
import type { Driver } from '../driver.ts';

const RESERVED =
  /^_(id|index|type|source|routing|version|seq_no|primary_term|field_names|ignored|doc_count|nested_path|tier|feature|data_stream_timestamp)$/;

function* check(_definition: SearchSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  const [path, hint] = [['from'], 'Give it another name with AS, in a SQL transform.'];
  for (const { name } of columns) {
    if (RESERVED.test(name)) yield { path, message: `The server keeps the name ${name} for itself.`, hint };
    if (name.split('.').some((step) => step.trim() === '') || columns.some((one) => name.startsWith(`${one.name}.`)))
      yield { path, message: `The server cannot take a field named "${name}": it reads dots as a path.`, hint };
  }
}

const driverOf = (type: string): Driver<SearchSinkDefinition> => ({
  sink: async (definition, context) => new (await import('./search-sink.ts')).SearchSink(definition, context),
  reader: async (definition, context) => new (await import('./search-reader.ts')).SearchReader(definition, context),
  check,
  secret: {
    types: [type],
    form: 'https://user:password@host:9200',
    trial: async (name, value) => (await import('./cluster.ts')).trySearch(name, value),
  },
});

export const elasticsearch = driverOf('elasticSearch');
export const opensearch = driverOf('opensearch');

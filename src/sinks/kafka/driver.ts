import type { Problem } from '../../definition/problem.ts';
import type { KafkaSinkDefinition } from '../../definition/sink-types/kafka.ts';
import type { Column } from '../../engine/columns.ts';
import { namesIn } from '../common/column-names.ts';
import type { Driver } from '../driver.ts';

function* check({ format }: KafkaSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  for (const name of format === 'avro' ? namesIn(columns) : []) {
    if (/^[A-Za-z_]\w*$/.test(name) && name !== '__proto__') continue;
    yield {
      path: ['from'],
      message: `Avro cannot have a field named ${name}: a name is letters, digits and underscores, and starts with no digit.`,
      hint: 'Give it another name with AS, in a SQL transform, or set data_format: json.',
    };
  }
}

export const kafka: Driver<KafkaSinkDefinition> = {
  sink: async (definition, context) => new (await import('./kafka-sink.ts')).KafkaSink(definition, context),
  check,
  secret: {
    types: ['kafka'],
    schemes: ['kafka'],
    form: '{"type":"kafka","bootstrapServers":"host:9092","securityProtocol":"PLAINTEXT"}',
    trial: async (name, value) => (await import('./trial.ts')).tryKafka(name, value),
  },
};

import type { Problem } from '../../definition/problem.ts';
import type { DynamodbSinkDefinition } from '../../definition/sink-types/aws.ts';
import type { Column } from '../../engine/columns.ts';
import { namesIn } from '../common/column-names.ts';
import type { Driver } from '../driver.ts';

/** The client would drop an attribute of this name. */
function* check(_definition: DynamodbSinkDefinition, columns: readonly Column[]): Generator<Problem> {
  if (!namesIn(columns).includes('__proto__')) return;
  const hint = 'Give it another name with AS, in a SQL transform.';
  yield { path: ['from'], message: 'An attribute cannot be named __proto__.', hint };
}

export const dynamodb: Driver<DynamodbSinkDefinition> = {
  sink: async (definition, context) => new (await import('./dynamodb-sink.ts')).DynamodbSink(definition, context),
  reader: async (definition, context) => new (await import('./dynamodb-reader.ts')).DynamodbReader(definition, context),
  check,
  secret: {
    types: ['dynamodb'],
    form: '{"type":"dynamodb","accessKey":"KEY_ID","secretAccessKey":"SECRET","region":"us-east-1"}',
    trial: async (name, value) => (await import('./trial.ts')).tryDynamodb(name, value),
  },
};

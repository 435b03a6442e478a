import type { SqsSinkDefinition } from '../../definition/sink-types/aws.ts';
import type { Driver } from '../driver.ts';

export const sqs: Driver<SqsSinkDefinition> = {
  sink: async (definition, context) => new (await import('./sqs-sink.ts')).SqsSink(definition, context),
  secret: {
    types: ['sqs'],
    plain: /^[\w-]+:[^\s:@]+(:[^\s@]+)?$/,
    form: '{"type":"sqs","accessKey":"KEY_ID","secretAccessKey":"SECRET","region":"us-east-1"}',
    trial: async (name, value) => (await import('./trial.ts')).trySqs(name, value),
  },
};

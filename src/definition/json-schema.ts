import * as z from 'zod';
import { pipelineSchema, type Section, schemasOf } from './schema.ts';

const nodesOf = (section: Section) => z.record(z.string(), z.union(Object.values(schemasOf(section))));

/** The schema for editors. It knows keys and types; only toDefinition knows what values mean. */
export function pipelineJsonSchema(): object {
  const describe = (section: Section) => ({ description: pipelineSchema.shape[section].description });
  const whole = pipelineSchema.extend({
    sources: nodesOf('sources').meta({ ...describe('sources'), minProperties: 1 }),
    transforms: nodesOf('transforms').nullish().meta(describe('transforms')),
    sinks: nodesOf('sinks').meta({ ...describe('sinks'), minProperties: 1 }),
  });
  return z.toJSONSchema(whole.meta({ title: 'Chainmirror pipeline' }), { io: 'input', target: 'draft-7' });
}

import { expect, test } from 'vitest';
import * as z from 'zod';
import { pipelineJsonSchema } from '../../src/definition/json-schema.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { edited, SAMPLE } from './helpers.ts';

test('the JSON Schema is current (npm run docs updates it)', async () => {
  await expect(`${JSON.stringify(pipelineJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    '../../schema/pipeline.schema.json',
  );
});

test('the JSON Schema tells a good file from a bad one', () => {
  const schema = z.fromJSONSchema(pipelineJsonSchema());
  const fits = (text) => schema.safeParse(parseDocument(text, 'p.yaml').data).success;
  expect(fits(SAMPLE)).toBe(true);
  expect(fits(edited('start_at', 'start'))).toBe(false);
  expect(fits(edited('    schema: public\n', ''))).toBe(false);
  expect(fits(edited('type: postgres', 'type: pubsub'))).toBe(false);
});

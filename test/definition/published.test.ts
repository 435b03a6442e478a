import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { pipelineJsonSchema } from '../../src/definition/json-schema.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { KNOWN_KEYS } from '../../src/definition/schema.ts';
import { edited, load, SAMPLE } from './helpers.ts';

const manual = readFileSync(new URL('../../docs/definitions.md', import.meta.url), 'utf8');

test('the JSON Schema is current (update it with vitest -u)', async () => {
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
  expect(fits(edited('type: postgres', 'type: kafka'))).toBe(false);
});

test('the manual names every key', () => {
  expect([...KNOWN_KEYS].filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});

test("the manual's example loads", () => {
  const [, example] = /```yaml\n(.+?)```/s.exec(manual);
  expect(load(example).sinks.map(({ type }) => type)).toEqual(['postgres', 'sqlite']);
});

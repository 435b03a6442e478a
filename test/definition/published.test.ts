import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { pipelineJsonSchema } from '../../src/definition/json-schema.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { KNOWN_KEYS } from '../../src/definition/schema.ts';
import { edited, load, SAMPLE } from './helpers.ts';

const docs = new URL('../../docs/', import.meta.url);
const page = (path) => readFileSync(new URL(path, docs), 'utf8');
const manual = page('definitions.md');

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
  expect(fits(edited('type: postgres', 'type: pubsub'))).toBe(false);
});

test('the manual names every key', () => {
  const ofSinks = readdirSync(docs, { recursive: true }).filter((path) => /^(sinks|aggregates).*\.md$/.test(path));
  const pages = [manual, ...ofSinks.map(page)].join();
  expect([...KNOWN_KEYS].filter((key) => !pages.includes(`\`${key}\``))).toEqual([]);
});

test("the manual's example loads", () => {
  const [, example] = /```yaml\n(.+?)```/s.exec(manual);
  expect(load(example).sinks.map(({ type }) => type)).toEqual(['postgres', 'sqlite']);
});

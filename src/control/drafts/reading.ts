import type { Document } from 'yaml';
import { type Fields, isFields } from '../../definition/check-keys.ts';
import { NODES_MAX, SECTIONS } from '../../definition/definition.ts';
import { modernize } from '../../definition/dialects.ts';
import { tidyText } from '../../definition/load.ts';
import { placeOf } from '../../definition/locate.ts';
import type { Problem } from '../../definition/problem.ts';
import { withoutUrls } from '../../definition/redact.ts';
import { report } from '../../definition/report.ts';
import type { Section } from '../../definition/schema.ts';
import { parseYaml } from '../../definition/yaml.ts';
import type { Path } from './splices.ts';

export interface NodeName {
  section: Section;
  name: string;
}

/** A pipeline's text that parses. It need not be a sound pipeline. */
export interface Draft {
  text: string;
  document: Document.Parsed;
  /** In the dialect and the spelling of the text. */
  written: Fields;
  /** In the shape that is kept. */
  data: Fields;
  /** Of keys and names that the text gives twice, which `data` no longer shows. */
  doubled: Problem[];
  asWritten(path: Path): Path;
}

export interface PlacedProblem {
  path: (string | number)[];
  /** In its value, for SQL. */
  offset: number | null;
  /** In the text. */
  at: number;
  line: number;
  message: string;
  hint: string | null;
}

export function readDraft(typed: string): Draft {
  const text = tidyText(typed);
  const { document, data: written } = parseYaml({ name: 'draft', text });
  const { data, asWritten, problems } = modernize(written);
  const refusal = (message: string, hint: string) =>
    report({ name: 'draft', text }, [{ at: 0, path: [], message, hint }]);
  if (!isFields(written) || !isFields(data))
    throw refusal('this is not a pipeline', 'A pipeline is a map with the keys name, sources and sinks.');
  if (nodesOf(data).length > NODES_MAX) throw refusal(`there are more than ${NODES_MAX} nodes`, 'Split the pipeline.');
  return { text, document, written, data, asWritten, doubled: problems };
}

export const fieldsIn = (value: unknown): Fields => (isFields(value) ? value : {});

export const nodesOf = (data: Fields): (NodeName & { fields: Fields })[] =>
  SECTIONS.flatMap((section) =>
    Object.entries(fieldsIn(data[section])).map(([name, fields]) => ({ section, name, fields: fieldsIn(fields) })),
  );

export const placedAt = (text: string, at: number, { path, offset, message, hint }: Problem): PlacedProblem => ({
  path: [...path],
  offset: offset ?? null,
  at,
  line: text.slice(0, at).split('\n').length,
  message: withoutUrls(message),
  hint: hint ?? null,
});

export const offsetOf = ({ text, document, asWritten }: Draft, problem: Problem): number =>
  placeOf({ ...problem, path: asWritten(problem.path) }, document, text).at;

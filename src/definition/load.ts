import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { critical, type MirrorError, messageOf } from '../base/errors.ts';
import { modernize } from './dialects.ts';
import { placeOf } from './locate.ts';
import { MAX_LISTED, type Problem } from './problem.ts';
import { report } from './report.ts';
import { parseYaml } from './yaml.ts';

export const MAX_FILE_BYTES = 4 * 1024 * 1024;

export interface DefinitionDocument {
  /** The file as plain JSON, not yet checked. */
  data: unknown;
  /** Where a person wrote it, with its comments. */
  text?: string | undefined;
  /** Makes one error that shows each problem at its place in the file. */
  explain(problems: readonly Problem[]): MirrorError;
}

export async function readDocument(file: string): Promise<DefinitionDocument> {
  // Reads only a little past the limit, as a pipe has no size to ask for. The spare bytes cover a byte order mark.
  const content = await text(createReadStream(file, { end: MAX_FILE_BYTES + 3 })).catch((error) => {
    throw unreadable(file, error);
  });
  return parseDocument(content, file);
}

export const tidyText = (content: string): string => content.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');

export function parseDocument(content: string, fileName: string): DefinitionDocument {
  if (Buffer.byteLength(content) > MAX_FILE_BYTES) {
    throw critical(`${fileName}: the file is larger than ${MAX_FILE_BYTES / 1024 / 1024} MiB`, {
      hint: 'Check that it is a pipeline file, or split it into several pipelines.',
    });
  }
  const file = { name: fileName, text: tidyText(content) };
  const { document, data } = parseYaml(file);
  const explain = (problems: readonly Problem[]): MirrorError => {
    const { asWritten } = modernize(data);
    const listed = problems.slice(0, MAX_LISTED).map((problem) => ({ ...problem, path: asWritten(problem.path) }));
    return report(
      file,
      listed.map((problem) => ({ ...problem, ...placeOf(problem, document, file.text) })),
      problems.length - MAX_LISTED,
    );
  };
  return { data, text: file.text, explain };
}

function unreadable(file: string, error: NodeJS.ErrnoException): MirrorError {
  const causes: Record<string, string> = {
    ENOENT: 'there is no such file',
    EISDIR: 'this is a folder, not a file',
    EACCES: 'you have no permission to read this file',
  };
  return critical(`${file}: ${causes[error.code ?? ''] ?? messageOf(error)}`, {
    hint: 'Give the path of a pipeline file, in YAML or JSON, that you can read.',
    cause: error,
  });
}

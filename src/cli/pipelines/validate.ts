import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { critical, MirrorError, withHint } from '../../base/errors.ts';
import { withAbis } from '../../control/abis/abis.ts';
import { fieldsOf, isPartial, mergeFile } from '../../control/apply/merge.ts';
import { checkedPlan } from '../../control/planning.ts';
import { type DefinitionDocument, parseDocument, readDocument } from '../../definition/load.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { examine } from '../../definition/to-definition.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import { UNFETCHED } from '../../transforms/functions/decoding.ts';
import { type Printing, show } from '../terminal/output.ts';
import { type Described, describePlan } from './plan-text.ts';

const PARTIAL_KEYS = ['status', 'description', 'resource_size', 'restart'];

/** Stands in for the pipeline that a partial file is laid over. */
const ANY_GRAPH = {
  sources: { source: { type: 'dataset', dataset_name: 'ethereum.raw_logs' } },
  sinks: { sink: { type: 'blackhole', from: 'source' } },
};

/** With an error, it describes the part of the file that is sound, if any. */
interface Verdict extends Described {
  error?: MirrorError;
}

function judgePartial(file: string, data: unknown): Verdict {
  const { name } = mergeFile(data, ANY_GRAPH, process.cwd()).definition;
  const line = `${file} is valid as a partial file: it has no sources or sinks, so it can only change a pipeline ${name} that exists.`;
  return { data: { name, partial: true }, lines: [line] };
}

async function judgeWhole(file: string, { data, explain }: DefinitionDocument, engine: Engine): Promise<Verdict> {
  const cwd = process.cwd();
  const { definition: written, problems } = examine(data, { cwd });
  if (!written) throw new DefinitionError(problems);
  const withOthers = (error: unknown): never => {
    throw error instanceof DefinitionError ? new DefinitionError([...problems, ...error.problems]) : error;
  };
  const definition = await withAbis(written, engine, { cwd }).catch(withOthers);
  const described = await describePlan(definition, await checkedPlan(definition, engine).catch(withOthers), engine);
  if (Object.values(definition.abis).includes(UNFETCHED)) {
    described.lines.push('  An ABI at a URL is fetched when the pipeline first runs, and may narrow what it fetches.');
  }
  if (problems.length === 0) return { ...described, lines: [`${file} is valid.`, ...described.lines] };
  const lines = [`The sources and transforms of ${file} are valid.`, ...described.lines];
  return { ...described, lines, error: explain(problems) };
}

async function judge(
  file: string,
  document: DefinitionDocument,
  engine: Engine,
  needsNoName = false,
): Promise<Verdict> {
  try {
    const given = fieldsOf(document.data);
    if (isPartial(given) && PARTIAL_KEYS.some((key) => given && key in given)) return judgePartial(file, given);
    const data = needsNoName && given ? { name: 'unnamed', ...given } : document.data;
    return await judgeWhole(file, { ...document, data }, engine);
  } catch (error) {
    throw error instanceof DefinitionError ? document.explain(error.problems) : error;
  }
}

/** A JSON file with none of these words is something else that lives beside pipelines, such as an ABI. */
const looksLikePipeline = ({ data }: DefinitionDocument): boolean =>
  ['sources', 'sinks', 'definition'].some((key) => key in Object(data));

async function validateFolder(folder: string, printing: Printing, engine: Engine): Promise<void> {
  const names = (await readdir(folder, { withFileTypes: true }))
    .filter((entry) => !entry.isDirectory() && /^[^.].*\.(ya?ml|json)$/i.test(entry.name))
    .map(({ name }) => name);
  const verdicts: (Verdict & { file: string })[] = [];
  for (const file of names.sort().map((name) => join(folder, name))) {
    try {
      const document = await readDocument(file);
      if (!/\.json$/i.test(file) || looksLikePipeline(document))
        verdicts.push({ file, ...(await judge(file, document, engine)) });
    } catch (error) {
      if (!(error instanceof MirrorError)) throw error;
      verdicts.push({ file, data: {}, lines: [], error });
    }
  }
  if (verdicts.length === 0) {
    throw critical(`${folder} holds no pipeline file.`, {
      hint: 'Give a folder with .yaml, .yml or .json files in it.',
    });
  }

  await show(
    printing,
    verdicts.map(({ file, data, error }) => ({ file, valid: !error, error: error ? withHint(error) : null, ...data })),
    () => [verdicts.map(({ lines, error }) => [...lines, ...(error ? [withHint(error)] : [])].join('\n')).join('\n\n')],
  );
  const bad = verdicts.filter(({ error }) => error).length;
  if (bad > 0) throw critical(`${bad} of ${verdicts.length} files ${bad === 1 ? 'is' : 'are'} not valid.`);
}

/** `sectionsOnly` is for Goldsky's --definition flags, whose text need have no name. */
export async function validate(
  source: string | { text: string },
  printing: Printing,
  sectionsOnly: boolean,
): Promise<void> {
  const engine = await openEngine({ folders: [] });
  const file = typeof source === 'string' ? source : '--definition';
  if (typeof source === 'string' && (await stat(source).catch(() => null))?.isDirectory())
    return validateFolder(source, printing, engine);
  const document = typeof source === 'string' ? await readDocument(source) : parseDocument(source.text, file);
  const { data, lines, error } = await judge(file, document, engine, sectionsOnly);
  await show(printing, { valid: !error, ...data }, () => lines);
  if (error) throw error;
}

import { existsSync, writeFileSync } from 'node:fs';
import { critical } from '../base/errors.ts';
import { DATASETS } from '../datasets/datasets.ts';
import { parseDatasetName } from '../definition/dataset-name.ts';
import { parseDocument, readDocument } from '../definition/load.ts';
import { type ApplyFlags, applyData, applyDocument } from './changing.ts';
import { call } from './client.ts';
import { toYaml } from './output.ts';
import { askSecret, askText, choose, isInteractive } from './prompts.ts';
import { askSecretValue } from './store-commands.ts';

export interface DefinitionFlags extends ApplyFlags {
  definition?: string;
  definitionPath?: string;
  description?: string;
  resourceSize?: string;
  saveProgress?: string;
  useLatestSnapshot?: string;
}

const ANOTHER = '';

async function askChain(): Promise<string> {
  const known = (await call('listChains', {})).map(({ name }) => name);
  const picked =
    known.length > 0
      ? await choose('Which chain?', [...known.map((value) => ({ value })), { value: ANOTHER, label: 'another' }])
      : ANOTHER;
  if (picked !== ANOTHER) return picked;
  const { chain } = parseDatasetName(`${await askText("The chain's name, such as ethereum or base")}.logs`);
  if (!known.includes(chain)) await call('addChain', { name: chain, rpc: [await askSecret('Its RPC URL')] });
  return chain;
}

async function askSecretName(): Promise<string> {
  const known = (await call('listSecrets', {}))
    .filter(({ type }) => type === 'jdbc')
    .map(({ name }) => ({ value: name }));
  const picked =
    known.length > 0 ? await choose('Which secret?', [...known, { value: ANOTHER, label: 'a new one' }]) : ANOTHER;
  return picked !== ANOTHER
    ? picked
    : (
        await call('createSecret', {
          name: await askText('A name for its secret', 'POSTGRES'),
          value: await askSecretValue(),
        })
      ).name;
}

async function askSections(): Promise<object> {
  const chain = await askChain();
  const dataset = await choose(
    'Which dataset?',
    DATASETS.map(({ name }) => ({ value: name })),
  );
  const filter = await askText("A filter, such as address = '0x…', or nothing", '');
  const start_at = await askText('Start at: latest, earliest, a block or a date', 'latest');
  const type = await choose('Where to?', [
    { value: 'postgres' },
    { value: 'sqlite' },
    { value: 'print', label: "the pipeline's log" },
  ]);
  const sink: Record<string, string> = { type, from: dataset };
  if (type === 'postgres')
    Object.assign(sink, { secret_name: await askSecretName(), schema: await askText('Schema', 'public') });
  if (type === 'sqlite') sink.path = await askText('File', 'chain.db');
  if (type !== 'print') sink.table = await askText('Table', `${chain}_${dataset}`);
  return {
    sources: {
      [dataset]: { type: 'dataset', dataset_name: `${chain}.${dataset}`, start_at, ...(filter && { filter }) },
    },
    sinks: { [type]: sink },
  };
}

/** The file that the flags of `create` and `update` stand for. */
async function dataOf(name: string, flags: DefinitionFlags): Promise<{ data: object; hasSections: boolean }> {
  const { definition, definitionPath, description, resourceSize, saveProgress, useLatestSnapshot } = flags;
  const document = definitionPath
    ? await readDocument(definitionPath)
    : definition && parseDocument(definition, '--definition');
  const keys = {
    name,
    description,
    resource_size: resourceSize,
    save_progress: saveProgress,
    use_latest_snapshot: useLatestSnapshot,
  };
  const given = Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== undefined));
  return { data: { ...(document && (document.data as object)), ...given }, hasSections: Boolean(document) };
}

export async function update(name: string, flags: DefinitionFlags): Promise<void> {
  await applyData({ ...(await dataOf(name, flags)).data, update_only: true }, flags);
}

export async function create(name: string, flags: DefinitionFlags): Promise<void> {
  if ((await call('listPipelines', {})).some((pipeline) => pipeline.name === name.toLowerCase())) {
    throw critical(`A pipeline named ${name} exists already.`, {
      hint: 'Change it with "chainmirror pipeline apply", or choose another name.',
    });
  }
  const { data, hasSections } = await dataOf(name, flags);
  if (hasSections) return void (await applyData(data, flags));
  if (!isInteractive())
    throw critical('There is no definition.', {
      hint: 'Give --definition-path, or run this at a terminal to be guided.',
    });
  const text = await toYaml({ ...data, apiVersion: 3, ...(await askSections()) });
  // Saved first, so that the answers are not lost if one of them is refused.
  const file = existsSync(`${name}.yaml`) ? `${name}-${Date.now()}.yaml` : `${name}.yaml`;
  writeFileSync(file, text);
  console.error(`Saved as ${file}. Edit it and apply it to change the pipeline.`);
  await applyDocument(parseDocument(text, file), flags);
}

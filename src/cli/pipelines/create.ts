import { existsSync, writeFileSync } from 'node:fs';
import { critical } from '../../base/errors.ts';
import { DATASETS } from '../../datasets/datasets.ts';
import { parseDatasetName } from '../../definition/dataset-name.ts';
import { parseDocument, readDocument } from '../../definition/load.ts';
import { call } from '../client.ts';
import { askSecretValue } from '../commands/secret.ts';
import { toYaml } from '../terminal/output.ts';
import { askSecret, askText, choose, isInteractive, orAsk } from '../terminal/prompts.ts';
import { type ApplyFlags, applyData, applyDocument } from './changing.ts';

export interface DefinitionFlags extends ApplyFlags {
  definition?: string;
  definitionPath?: string;
  description?: string;
  resourceSize?: string;
  saveProgress?: string;
  useLatestSnapshot?: string;
  abi?: string;
  chain?: string;
  address?: string[];
  event?: string[];
  secret?: string;
  sqlite?: string;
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

const askStart = (): Promise<string> => askText('Start at: latest, earliest, a block or a date', 'latest');

/** The keys of a sink, less its input and its table. */
async function askDestination(): Promise<{ type: string }> {
  const type = await choose('Where to?', [
    { value: 'postgres' },
    { value: 'sqlite' },
    { value: 'print', label: "the pipeline's log" },
  ]);
  return {
    type,
    ...(type === 'postgres' && { secret_name: await askSecretName(), schema: await askText('Schema', 'public') }),
    ...(type === 'sqlite' && { path: await askText('File', 'chain.db') }),
  };
}

async function destinationOf({ secret, sqlite }: DefinitionFlags): Promise<{ type: string }> {
  const postgres = secret && { type: 'postgres', secret_name: secret, schema: 'public' };
  const given = postgres || (sqlite && { type: 'sqlite', path: sqlite });
  if (given) return given;
  if (isInteractive()) return askDestination();
  throw critical('The rows have nowhere to go.', { hint: 'Give --secret NAME for Postgres, or --sqlite FILE.' });
}

/** A source and a table for each event. */
async function sectionsFromAbi(pipeline: string, chain: string, abi: string, flags: DefinitionFlags): Promise<object> {
  const asked =
    flags.address || !isInteractive() ? '' : await askText("The contracts' addresses, or nothing for all", '');
  const { eventSources } = await import('./event-sources.ts');
  const events = [...(await eventSources(abi, flags.event, flags.address ?? (asked ? [asked] : [])))];
  const start_at = flags.startAt ?? (isInteractive() ? await askStart() : 'earliest');
  const destination = await destinationOf(flags);
  const tableOf = (event: string) =>
    destination.type !== 'print' && { table: `${pipeline.toLowerCase().replaceAll('-', '_')}_${event}` };
  return {
    sources: Object.fromEntries(
      events.map(([name, keys]) => [name, { dataset_name: `${chain}.raw_logs`, ...keys, start_at }]),
    ),
    sinks: Object.fromEntries(
      events.map(([name]) => [`${name}_sink`, { ...destination, from: name, ...tableOf(name) }]),
    ),
  };
}

async function askSections(pipeline: string, flags: DefinitionFlags): Promise<object> {
  const chain = await orAsk(flags.chain, '--chain', askChain);
  if (flags.abi) return sectionsFromAbi(pipeline, chain, flags.abi, flags);
  const dataset = await choose('Which dataset?', [
    ...DATASETS.map(({ name }) => ({ value: name })),
    { value: ANOTHER, label: "a contract's events, from its ABI" },
  ]);
  if (dataset === ANOTHER) return sectionsFromAbi(pipeline, chain, await askText("The ABI's path or URL"), flags);
  const filter = await askText("A filter, such as address = '0x…', or nothing", '');
  const start_at = await askStart();
  const destination = await destinationOf(flags);
  const table = destination.type !== 'print' && { table: await askText('Table', `${chain}_${dataset}`) };
  return {
    sources: {
      [dataset]: { type: 'dataset', dataset_name: `${chain}.${dataset}`, start_at, ...(filter && { filter }) },
    },
    sinks: { [destination.type]: { ...destination, from: dataset, ...table } },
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
  if (!flags.abi && (flags.address || flags.event)) {
    throw critical('--address and --event go with --abi.', { hint: "Give the path or URL of the contract's ABI." });
  }
  const { data, hasSections } = await dataOf(name, flags);
  if (hasSections) return void (await applyData(data, flags));
  if (!isInteractive() && !flags.abi)
    throw critical('There is no definition.', {
      hint: 'Give --definition-path or --abi, or run this at a terminal to be guided.',
    });
  const text = await toYaml({ ...data, apiVersion: 3, ...(await askSections(name, flags)) });
  // Saved first, so that the answers are not lost if one of them is refused.
  const file = existsSync(`${name}.yaml`) ? `${name}-${Date.now()}.yaml` : `${name}.yaml`;
  writeFileSync(file, text);
  console.error(`Saved as ${file}. Edit it and apply it to change the pipeline.`);
  await applyDocument(parseDocument(text, file), flags);
}

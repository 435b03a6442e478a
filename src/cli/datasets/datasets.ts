import { KNOWN_CHAINS } from '../../chain/known-chains.ts';
import type { Dataset } from '../../datasets/dataset.ts';
import { DATASETS, findDataset } from '../../datasets/datasets.ts';
import { parseDatasetName } from '../../definition/dataset-name.ts';
import { typeName } from '../../engine/columns.ts';
import { type Printing, show } from '../terminal/output.ts';

export function listDatasets(printing: Printing): Promise<void> {
  const rows = KNOWN_CHAINS.flatMap((chain) =>
    DATASETS.map(({ name, aliases }) => ({
      name: `${chain.name}.${name}`,
      chain_id: chain.id,
      aliases: aliases.map((alias) => `${chain.name}.${alias}`),
    })),
  );
  // Every chain has every dataset, so people are spared the product of the two.
  return show(printing, rows, () => [
    'A source reads <chain>.<dataset>. The datasets are:',
    ...DATASETS.map(({ name, aliases }) => `  ${name}${aliases.length > 0 ? ` (also ${aliases.join(', ')})` : ''}`),
    '',
    `The known chains are ${KNOWN_CHAINS.map(({ name }) => name).join(', ')}.`,
    '',
    'Any other EVM chain works under a name of your choice: chainmirror chain add NAME --rpc URL',
  ]);
}

export function getDataset(
  typed: string,
  { version = '1.0.0', ...printing }: Printing & { version?: string },
): Promise<void> {
  const { chain, dataset } = parseDatasetName(typed);
  const columns = (findDataset(dataset) as Dataset).columns.map(({ name, type }) => ({ name, type: typeName(type) }));
  return show(printing, { name: `${chain}.${dataset}`, version, primary_key: 'id', columns }, () =>
    columns.map(({ name, type }) => `${name} ${type}`),
  );
}

import { KNOWN_CHAINS } from '../chain/known-chains.ts';
import type { Dataset } from '../datasets/dataset.ts';
import { DATASETS, findDataset } from '../datasets/datasets.ts';
import { parseDatasetName } from '../definition/dataset-name.ts';
import { typeName } from '../engine/columns.ts';
import { type Printing, show, showTable } from './output.ts';

export function listDatasets(printing: Printing): Promise<void> {
  const rows = KNOWN_CHAINS.flatMap((chain) =>
    DATASETS.map(({ name, aliases }) => ({
      name: `${chain.name}.${name}`,
      chain_id: chain.id,
      aliases: aliases.map((alias) => `${chain.name}.${alias}`),
    })),
  );
  return showTable(
    printing,
    rows,
    { Name: (row) => row.name, 'Chain Id': (row) => row.chain_id, 'Also Called': (row) => row.aliases.join(', ') },
    '',
  );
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

import { blocks } from './blocks.ts';
import type { Dataset } from './dataset.ts';
import { logs } from './logs.ts';
import { traces } from './traces.ts';
import { transactions } from './transactions.ts';
import { erc20Transfers, erc721Transfers, erc1155Transfers, malformedTransfers } from './transfers.ts';

export const DATASETS: readonly Dataset[] = [
  blocks,
  logs,
  transactions,
  traces,
  erc20Transfers,
  erc721Transfers,
  erc1155Transfers,
  malformedTransfers,
];

export const namesOf = (dataset: Dataset): string[] => [dataset.name, ...dataset.aliases];

export const findDataset = (name: string): Dataset | undefined =>
  DATASETS.find((dataset) => namesOf(dataset).includes(name.toLowerCase()));

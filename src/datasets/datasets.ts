import { blocks } from './blocks.ts';
import type { Dataset } from './dataset.ts';
import { erc20Transfers, logs } from './logs.ts';
import { transactions } from './transactions.ts';

export const DATASETS: readonly Dataset[] = [blocks, logs, transactions, erc20Transfers];

export const namesOf = (dataset: Dataset): string[] => [dataset.name, ...dataset.aliases];

export const findDataset = (name: string): Dataset | undefined =>
  DATASETS.find((dataset) => namesOf(dataset).includes(name.toLowerCase()));

// What is timed. Besides its SQL and its rows, a job may have: `share`, of the usual number of blocks; `chain` and
// `node`, their options; `warm`, if the lake is filled first; `heldABlock`, rows of others that its table starts with.
import { CONDITIONS } from './jobs/conditions.mjs';
import { DATASETS, logs, transfers } from './jobs/datasets.mjs';
import { TRANSFORMS } from './jobs/transforms.mjs';

export const JOBS = {
  ...DATASETS,
  ...TRANSFORMS,
  ...CONDITIONS,
  'transfers-to-sqlite': { ...transfers, sqlite: true },
};

/** Jobs that all differ: of tokens' transfers, of a contract's logs, of one recipient's transfers. */
export function filteredJobs(chain, count) {
  const distinct = (column) => [...new Set(transfers.rows(chain, 0).map((row) => row[column]))];
  const kinds = [
    [transfers, 'address', 4],
    [logs, 'address', 6, 4],
    [transfers, 'recipient', 6],
  ];
  return Array.from({ length: count }, (_, index) => {
    const [job, name, column, inTransfers = column] = kinds[index % kinds.length];
    const values = distinct(inTransfers).slice(index, index + 3);
    return {
      ...job,
      where: `WHERE ${name} IN (${values.map((value) => `'${value}'`)})`,
      rows: (...place) => job.rows(...place).filter((row) => values.includes(row[column])),
    };
  });
}

import { expect, test } from 'vitest';
import { selectDataset } from '../../src/datasets/dataset.ts';
import { DATASETS } from '../../src/datasets/datasets.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { selectNothing } from '../../src/lake/tables.ts';

const typeName = (type) => (type.kind === 'list' ? `list of ${type.item.kind}` : type.kind);

test.each(DATASETS)('$name has the types that it declares', async (dataset) => {
  const engine = await openEngine({ folders: [] });
  const bound = await engine.describe(selectDataset(dataset, `(${selectNothing(dataset.table)})`));
  engine.close();
  const inDuckDb = { text: 'VARCHAR', int64: 'BIGINT', wide: 'BIGNUM', double: 'DOUBLE', 'list of text': 'VARCHAR[]' };
  expect(bound.slice(0, dataset.columns.length).map(({ name, type }) => [name, String(type)])).toEqual(
    dataset.columns.map(({ name, type }) => [name, inDuckDb[typeName(type)]]),
  );
});

test('a quantity too large for its int64 column is NULL, never another number', async () => {
  const engine = await openEngine({ folders: [] });
  const { sql } = DATASETS[0].columns.find(({ name }) => name === 'gas_limit');
  const values = ['0x7fffffffffffffff', '0x8000000000000000', '0xffffffffffffffff', '0x10000000000000000'];
  const rows = await engine.all(`SELECT ${sql} AS value FROM unnest(['${values.join("', '")}']) raw(gas_limit)`);
  engine.close();
  expect(rows.map(({ value }) => value)).toEqual([2n ** 63n - 1n, null, null, null]);
});

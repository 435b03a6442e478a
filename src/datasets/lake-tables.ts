import { join } from 'node:path';
import { systemClock } from '../base/clock.ts';
import { critical } from '../base/errors.ts';
import { suggest } from '../base/suggest.ts';
import { size } from '../base/units.ts';
import type { Catalog } from '../catalog/schema.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { matchesAll } from '../chain/log-filter.ts';
import { quoteName, quoteText } from '../engine/quote.ts';
import { type Holding, holdingsOf, selectHeld } from '../lake/contents.ts';
import { chainsInLake, Lake, type LakeHome } from '../lake/lake.ts';
import type { Range } from '../lake/ranges.ts';
import { selectDataset } from './dataset.ts';
import { DATASETS, findDataset, namesOf } from './datasets.ts';

const COVERAGE = 'coverage';
const COVERAGE_COLUMNS = 'chain, chain_id, "table", filter, from_block, to_block';

async function selectCoverage(catalog: Catalog, home: LakeHome): Promise<string> {
  const rows = ['(NULL::VARCHAR, NULL::BIGINT, NULL::VARCHAR, NULL::VARCHAR, NULL::BIGINT, NULL::BIGINT)'];
  for (const chain of await chainsInLake(catalog)) {
    for (const { table, filter, ranges } of await holdingsOf(new Lake(catalog, home, chain, systemClock))) {
      const named = [
        quoteText(chain.name),
        chain.id,
        quoteText(table),
        matchesAll(filter) ? 'NULL' : quoteText(JSON.stringify(filter)),
      ];
      rows.push(...ranges.map(({ from, to }) => `(${[...named, from, to].join(', ')})`));
    }
  }
  return `SELECT * FROM (VALUES ${rows.join(', ')}) ranges(${COVERAGE_COLUMNS}) WHERE chain IS NOT NULL`;
}

/** In a cluster, all of a query's files have to be on this machine at once. */
async function requireRoom(
  lake: Lake,
  holdings: readonly Holding[],
  { from, to }: Range,
  narrower: string,
): Promise<void> {
  const { bytesMax } = lake.files;
  if (!lake.files.storage) return;
  const { bytes } = await lake.catalog
    .selectFrom('segments')
    .select(({ fn }) => fn.sum<number | null>('bytes').as('bytes'))
    .where(
      'collection',
      'in',
      holdings.map(({ id }) => id),
    )
    .where('absence', 'is', null)
    .where('from_block', '<=', to)
    .where('to_block', '>=', from)
    .executeTakeFirstOrThrow();
  if ((bytes ?? 0) <= bytesMax) return;
  throw critical(`The query reads ${size(bytes ?? 0)} of the lake, and this machine keeps at most ${size(bytesMax)}.`, {
    hint: `Read fewer blocks, in a SELECT of that table alone (${narrower}), or raise CHAINMIRROR_CACHE_SIZE.`,
  });
}

/** The query behind a table name of `chainmirror sql`: `<chain>.<dataset>`, or `coverage`. Bounds are by column. */
export async function selectLakeTable(
  catalog: Catalog,
  home: LakeHome,
  name: string,
  bounds: Record<string, Range> = {},
): Promise<string> {
  if (name.toLowerCase() === COVERAGE) return selectCoverage(catalog, home);
  const chains = await chainsInLake(catalog);
  const [chainName = '', datasetName = '', ...rest] = name.split('.');
  const chain = chains.findLast((held) => held.name === chainNamed(chainName).name);
  const dataset = findDataset(datasetName);
  if (!chain || !dataset || rest.length > 0) {
    const names = chains.flatMap((held) => DATASETS.flatMap(namesOf).map((own) => `${held.name}.${own}`));
    const meant = suggest(name, [COVERAGE, ...names]);
    const listing = `Tables are named <chain>.<dataset>, and "SELECT * FROM ${COVERAGE}" shows what the lake holds.`;
    const hint =
      chains.length === 0 ? 'The lake is empty: run a pipeline first, with the same CHAINMIRROR_HOME.' : listing;
    throw critical(`The lake has no table ${name}.`, { hint: meant ? `Did you mean ${meant}?` : hint });
  }
  const lake = new Lake(catalog, home, chain, systemClock);
  const numbered = dataset.columns.find(({ meaning }) => meaning === 'block_number')?.name ?? '';
  const { from, to } = bounds[numbered] ?? { from: 0, to: Number.MAX_SAFE_INTEGER };
  const holdings = (await holdingsOf(lake))
    .filter(({ table }) => table === dataset.table)
    .map((holding) => ({ ...holding, segments: holding.segments.filter((one) => one.from <= to && one.to >= from) }));
  await requireRoom(lake, holdings, { from, to }, `WHERE ${numbered} BETWEEN … AND …`);
  const segments = holdings.flatMap((holding) => holding.segments);
  const pulled = await Promise.all(segments.map(({ file }) => !file || home.files.pull(join(home.lake, file))));
  const lost = segments.filter((_, index) => !pulled[index]);
  for (const segment of lost) await lake.lose(segment);
  if (lost.length > 0) {
    throw critical(
      `${lost.length} of the lake's files for ${chain.name} have gone, and their blocks are now out of its coverage.`,
      {
        hint: 'Run the query again for what is left. A pipeline that needs those blocks fetches them again.',
      },
    );
  }
  const held = selectHeld(home.lake, holdings, dataset.table);
  return `SELECT ${dataset.columns.map((column) => quoteName(column.name)).join(', ')} FROM (${selectDataset(dataset, `(${held})`)})`;
}

import { shortened } from '../../base/text.ts';
import { count, plural } from '../../base/units.ts';
import { matchesAll, matchesNothing } from '../../chain/log-filter.ts';
import { wholeBlockCalls } from '../../control/apply/estimate.ts';
import type { Definition } from '../../definition/definition.ts';
import { printable, withoutUrls } from '../../definition/redact.ts';
import type { Engine } from '../../engine/engine.ts';
import { routeOf } from '../../lake/route.ts';
import { needOf } from '../../pipeline/step/convoys.ts';
import type { Output, Plan, PlannedSource } from '../../transforms/plan.ts';
import { printExpression } from '../../transforms/syntax/syntax.ts';

/** The same facts, for programs and for people. */
export interface Described {
  data: object;
  lines: string[];
}

const LISTED_MAX = 3;
const CONDITION_LENGTH_MAX = 120;

const listed = (values: readonly string[]): string =>
  values.slice(0, LISTED_MAX).join(', ') +
  (values.length > LISTED_MAX ? ` and ${count(values.length - LISTED_MAX)} more` : '');

/** What each million final blocks cost. */
function costOf(source: PlannedSource): string {
  const { ranged, tables } = routeOf([needOf(source)], false);
  if (matchesNothing(source.logFilter)) return 'no row can pass its conditions';
  if (ranged.length > 0) return 'by eth_getLogs, over many blocks at once';
  return `by reading every block, at about ${wholeBlockCalls(tables)} million calls for each million`;
}

interface Unpushed {
  in: string;
  condition: string;
  reason: string;
}

async function unpushedOf({ unpushed }: PlannedSource, engine: Engine): Promise<Unpushed[]> {
  const found: Unpushed[] = [];
  for (const { owner, written, isOutweighed } of unpushed) {
    const text = withoutUrls(printable(await printExpression(engine, written))).replace(/^\((.*)\)$/, '$1');
    found.push({
      in: owner,
      condition: shortened(text, CONDITION_LENGTH_MAX),
      reason: isOutweighed ? 'other rows of this source are read too' : 'it gives the node no filter',
    });
  }
  return found;
}

function describeSource(source: PlannedSource, unpushed: readonly Unpushed[]): string[] {
  const { name, chain, table, logFilter, fromBlock, toBlock } = source;
  const bounds = `${fromBlock > 0 ? `, from block ${fromBlock}` : ''}${toBlock === null ? '' : `, up to block ${toBlock}`}`;
  const isNone = matchesNothing(logFilter);
  const what = matchesAll(logFilter) ? `all ${table}` : isNone ? 'nothing' : 'some logs';
  const fields = [logFilter.addresses, ...logFilter.topics].flatMap((values, index) =>
    values && !isNone ? `    ${index === 0 ? 'address' : `topic ${index - 1}`}: ${listed(values)}` : [],
  );
  const cost = `so ${matchesAll(logFilter) ? what : 'all the logs above'} are fetched, whatever it drops`;
  return [
    `  source ${name} fetches ${what} on ${chain}${bounds}${isNone ? ':' : ','} ${costOf(source)}`,
    ...fields,
    ...(isNone ? [] : unpushed).map(
      (one) => `    not pushed down from ${one.in}: ${one.condition}; ${one.reason}, ${cost}`,
    ),
  ];
}

const MEANINGS: Record<Definition['dialect'], string> = {
  mirror: "Mirror's, in which a division of amounts keeps its fraction",
  turbo: "Turbo's, in which a division of amounts is whole",
};

function describeOutput({ sink, columns, key, keyScope, winner, totals }: Output): string {
  if (totals)
    return `  sink ${sink} gets ${plural(columns.length, 'column')}, running totals for each ${key.join(', ')}`;
  const by = winner?.by && `the row with the ${winner.by.wins} ${winner.by.column.name}`;
  const keeps = keyScope === 'row' ? 'keyed by' : `${by ?? (winner ? 'the first row' : 'the latest row')} for each`;
  return `  sink ${sink} gets ${plural(columns.length, 'column')}, ${keeps} ${key.join(', ')}`;
}

export async function describePlan(definition: Definition, plan: Plan, engine: Engine): Promise<Described> {
  const unpushed = await Promise.all(plan.sources.map((source) => unpushedOf(source, engine)));
  const lines = [
    ...plan.sources.flatMap((source, index) => describeSource(source, unpushed[index] ?? [])),
    ...(definition.transforms.some(({ type }) => type === 'sql')
      ? [`  its SQL is read as ${MEANINGS[definition.dialect]}`]
      : []),
    ...plan.outputs.map(describeOutput),
  ];
  const data = {
    name: definition.name,
    dialect: definition.dialect,
    sources: plan.sources.map(({ name, chain, table, logFilter, fromBlock, toBlock }, index) => ({
      name,
      chain,
      table,
      log_filter: logFilter,
      from_block: fromBlock,
      to_block: toBlock,
      not_pushed_down: unpushed[index],
    })),
    sinks: plan.outputs.map(({ sink, columns, key }) => ({ name: sink, primary_key: key, columns })),
  };
  return { data, lines };
}

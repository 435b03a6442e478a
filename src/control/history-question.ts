import { parseCheckpoint } from '../pipeline/checkpoint.ts';
import type { Order } from '../pipeline/resume.ts';
import type { Output } from '../transforms/plan.ts';
import type { Starting } from './starting.ts';

/** Those outside the pipeline that are sent an output's rows, each with the sources of those rows. */
const receiversOf = ({ stages }: Output): { title: string; sources: string[] }[] =>
  stages.flatMap((stage) =>
    stage.kind === 'handler' ? { title: `handler ${stage.name}`, sources: stage.input.sources } : [],
  );

/** What has to be agreed to before a start that nobody chose sends all history to an endpoint; null if nothing. */
export async function questionAboutHistory(
  { store, definition, plan }: Starting,
  order: Partial<Order>,
): Promise<string | null> {
  if (plan.outputs.every((output) => receiversOf(output).length === 0)) return null;
  const lanes = await store.catalog
    .selectFrom('lanes')
    .select('checkpoint')
    .where('pipeline', '=', definition.name)
    .execute();
  const begun = lanes.flatMap(({ checkpoint }) => parseCheckpoint(checkpoint).selections).map(({ source }) => source);
  const isUnchosen = (name: string): boolean =>
    !begun.includes(name) &&
    !order.starts?.some(({ source }) => source === name) &&
    definition.sources.some((source) => source.name === name && source.startIsDefault && source.startBlock === null) &&
    plan.sources.some((source) => source.name === name && source.fromBlock === 0);
  for (const { title, sources } of plan.outputs.flatMap(receiversOf)) {
    const source = sources.find(isUnchosen);
    if (source)
      return `Source ${source} has no start_at, so ${title} would be sent its whole history. For new blocks only, give --start-at latest.`;
  }
  return null;
}

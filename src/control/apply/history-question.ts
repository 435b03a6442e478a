import type { Definition } from '../../definition/definition.ts';
import { checkpointsOf } from '../../pipeline/outbox/outbox-rows.ts';
import type { Order } from '../../pipeline/start/order.ts';
import type { Output } from '../../transforms/plan.ts';
import type { Starting } from './starting.ts';

interface Receiver {
  title: string;
  sources: string[];
  /** Set where a new sink is sent history that other sinks have had. */
  sink?: string;
}

/** Those outside the pipeline that act on an output's rows. */
function receiversOf({ sinks }: Definition, { sink, sources, stages }: Output): Receiver[] {
  const handlers = stages.flatMap((stage) =>
    stage.kind === 'handler' ? { title: `handler ${stage.name}`, sources: stage.input.sources } : [],
  );
  const isWebhook = sinks.some(({ name, type }) => name === sink && type === 'webhook');
  return isWebhook ? [...handlers, { title: `webhook ${sink}`, sources, sink }] : handlers;
}

/** What has to be agreed to before a start that nobody chose sends all history to an endpoint; null if nothing. */
export async function questionAboutHistory(
  { store, definition, plan }: Starting,
  order: Partial<Order>,
  startLatest = 'set start_at to latest, or give --start-at latest',
): Promise<string | null> {
  const receivers = plan.outputs.flatMap((output) => receiversOf(definition, output));
  if (receivers.length === 0) return null;
  const lanes = await checkpointsOf(store.catalog, definition.name);
  const begun = [...lanes].flatMap(([sink, checkpoint]) =>
    checkpoint.selections.map((selection) => ({ ...selection, sink })),
  );
  const isUnchosen = (name: string): boolean =>
    !order.starts?.some(({ source }) => source === name) &&
    definition.sources.some((source) => source.name === name && source.startIsDefault && source.startBlock === null) &&
    plan.sources.some((source) => source.name === name && source.fromBlock === 0);
  for (const { title, sources, sink } of receivers) {
    for (const source of sources.filter(isUnchosen)) {
      const readers = begun.filter((one) => one.source === source);
      if (readers.some((reader) => !sink || reader.sink === sink || reader.start > 0)) continue;
      const remedy = readers.length > 0 ? 'give it a source of its own, with start_at: latest' : startLatest;
      return `Source ${source} has no start_at, so ${title} would be sent its whole history. For new blocks only, ${remedy}.`;
    }
  }
  return null;
}

import { groupBy } from '../../base/lists.ts';
import type { Definition, SinkDefinition } from '../../definition/definition.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Wait } from '../../pipeline/gauges.ts';
import type { Sample } from '../../pipeline/progress.ts';
import { namesRead } from '../../transforms/syntax/names-read.ts';
import type { Kept } from '../lifecycle/pipelines.ts';
import type { Control } from '../lifecycle/requests.ts';

export interface Graph {
  nodes: { name: string; kind: 'source' | 'transform' | 'sink'; type: string; detail: string | null }[];
  edges: { from: string; to: string; to_sink: boolean; rows_per_second: number | null }[];
  bottleneck: { node: string; is_sink: boolean; reason: string } | null;
}

type Edge = { from: string; to: string; isToSink: boolean };

const SAMPLES_MIN = 8;
/** A pipeline that has nothing to do for more of its time than this keeps up. */
const IDLE_SHARE_MAX = 0.25;

const DOING: Record<Wait['for'], string> = {
  fetch: 'waiting for blocks from the endpoint or the lake',
  sql: 'running the SQL that ends here',
  stage: 'waiting for its answers',
  throttle: 'held back by its rate',
  sink: 'waiting for it to take rows',
};

const edgesKnown = new WeakMap<Definition, Edge[]>();

async function edgesOf(definition: Definition, engine: Engine): Promise<Edge[]> {
  const { sources, transforms, sinks } = definition;
  const own = new Map([...sources, ...transforms].map(({ name }) => [name.toLowerCase(), name]));
  const edges: Edge[] = [];
  for (const node of [...transforms, ...sinks]) {
    const read = 'from' in node ? [node.from.toLowerCase()] : node.sql ? await namesRead(engine, node.sql) : [];
    const isToSink = sinks.includes(node as SinkDefinition);
    edges.push(...read.flatMap((name) => own.get(name) ?? []).map((from) => ({ from, to: node.name, isToSink })));
  }
  return edges;
}

/** Never an address, which may hold a key. */
function destinationOf(sink: SinkDefinition): string | null {
  const { table, topic, index } = sink as { table?: string; topic?: string; index?: string };
  return table ?? topic ?? index ?? null;
}

/** What most of the recent reports found it waiting for, if few found it idle. */
export function bottleneckOf({ sinks }: Definition, samples: readonly Sample[]): Graph['bottleneck'] {
  const waits = samples.flatMap(({ progress }) => progress.readings?.waiting ?? []);
  if (samples.length < SAMPLES_MIN || waits.length < (1 - IDLE_SHARE_MAX) * samples.length) return null;
  const groups = [...groupBy(waits, (wait) => `${wait.for} ${wait.node}`).values()];
  const most = groups.reduce((a, b) => (b.length > a.length ? b : a));
  const wait = most[0] as Wait;
  const seconds = Math.round(((samples.at(-1) as Sample).at - (samples[0] as Sample).at) / 1000);
  return {
    node: wait.for === 'sql' ? (sinks.find(({ name }) => name === wait.node)?.from ?? wait.node) : wait.node,
    is_sink: wait.for === 'sink',
    reason: `The pipeline spent ${Math.round((100 * most.length) / samples.length)}% of the last ${seconds} s ${DOING[wait.for]}.`,
  };
}

function sinkRates(samples: readonly Sample[]): Map<string, number> {
  const [earlier, now] = [samples[0], samples.at(-1)];
  if (!earlier || !now || now.at === earlier.at) return new Map();
  const before = new Map(earlier.progress.readings?.rowsMade);
  const seconds = (now.at - earlier.at) / 1000;
  return new Map(
    now.progress.readings?.rowsMade.map(([sink, rows]) => [
      sink,
      Math.max(0, rows - (before.get(sink) ?? 0)) / seconds,
    ]),
  );
}

export async function graphOf({ supervisor, engine }: Control, { name, definition, lifecycle }: Kept): Promise<Graph> {
  const edges = edgesKnown.get(definition) ?? (await edgesOf(definition, engine));
  edgesKnown.set(definition, edges);
  const samples = lifecycle.runner === 'up' ? supervisor.samplesOf(name) : [];
  const inner = [...new Set(edges.flatMap(({ from, isToSink }) => (isToSink ? [] : from)))];
  const isMeasured = inner.length > 0 && !!samples.at(-1)?.progress.chains.length;
  const [leaving, made] = [new Map(isMeasured ? await supervisor.hosts.rates(name, inner) : []), sinkRates(samples)];
  return {
    nodes: [
      ...definition.sources.map(({ name, chain, dataset, event }) => ({
        name,
        kind: 'source' as const,
        type: event ? 'event' : 'dataset',
        detail: `${chain}.${dataset}`,
      })),
      ...definition.transforms.map(({ name, type }) => ({ name, kind: 'transform' as const, type, detail: null })),
      ...definition.sinks.map((sink) => ({
        name: sink.name,
        kind: 'sink' as const,
        type: sink.type,
        detail: destinationOf(sink),
      })),
    ],
    edges: edges.map(({ from, to, isToSink }) => {
      const rate = isToSink ? made.get(to) : leaving.get(from);
      return { from, to, to_sink: isToSink, rows_per_second: rate === undefined ? null : Number(rate.toPrecision(3)) };
    }),
    bottleneck: bottleneckOf(definition, samples),
  };
}

import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { Control } from '../control/lifecycle/requests.ts';
import { type PipelineView, viewOf } from './operations/pipeline-view.ts';

type Point = [labels: Record<string, string>, value: number];

/** Prometheus metrics, read off the server's state at each scrape. */
export function createMetrics({ supervisor, chains }: Control): Registry {
  const registry = new Registry();
  // The quantiles of the event loop's lag cost a hundred wake-ups a second, and cannot be turned off, only made rare.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 3_600_000 });
  for (const { name } of registry.getMetricsAsArray())
    if (/^nodejs_eventloop_lag_\w+_seconds$/.test(name)) registry.removeSingleMetric(name);

  function define(name: string, help: string, labelNames: string[], points: () => Point[]): void {
    const Metric = name.endsWith('_total') ? Counter : Gauge;
    const metric: Counter | Gauge = new Metric({
      name: `chainmirror_${name}`,
      help,
      labelNames,
      registers: [registry],
      collect() {
        metric.reset();
        for (const [labels, value] of points()) metric.inc(labels, value);
      },
    });
  }
  const perPipeline = (
    name: string,
    help: string,
    labelNames: string[],
    points: (view: PipelineView) => Point[],
  ): void =>
    define(`pipeline_${name}`, help, ['pipeline', ...labelNames], () =>
      supervisor
        .all()
        .flatMap((kept) =>
          points(viewOf(supervisor, kept)).map(([labels, value]): Point => [{ pipeline: kept.name, ...labels }, value]),
        ),
    );

  perPipeline(
    'status',
    'Always 1; the labels say how it stands.',
    ['status', 'execution_status'],
    ({ status, execution_status }) => [[{ status, execution_status }, 1]],
  );
  perPipeline('records_received_total', 'Rows committed to the outbox since it started.', [], (view) => [
    [{}, view.records_received],
  ]);
  perPipeline('records_written_total', 'Rows written or retracted since it started.', [], (view) => [
    [{}, view.records_written],
  ]);
  perPipeline('records_set_aside', 'Rows that wait to be replayed.', [], (view) => [[{}, view.records_set_aside]]);
  perPipeline('block', 'The last block that every sink has.', ['chain'], (view) =>
    view.chains.map(({ chain, block }) => [{ chain }, block]),
  );
  perPipeline('lag_blocks', 'Blocks between that and the head.', ['chain'], (view) =>
    view.chains.map(({ chain, lag_blocks }) => [{ chain }, lag_blocks ?? 0]),
  );
  define('rpc_calls_total', 'JSON-RPC calls made.', ['chain', 'endpoint', 'method'], () =>
    [...chains.activity].flatMap(([chain, { calls }]) =>
      calls.map(({ count, ...labels }): Point => [{ chain, ...labels }, count]),
    ),
  );
  return registry;
}

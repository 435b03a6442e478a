import type { Connection } from './connection.ts';
import type { Purpose } from './meter.ts';

export interface Errand {
  purpose?: Purpose;
  /** The label of an endpoint to use only if no other can do the work. */
  avoid?: string;
  /** The work needs one of these. */
  methods?: readonly string[] | undefined;
  /** It stores nothing, so it need not wait until a sole endpoint has confirmed the chain. Only its answer does. */
  isHarmless?: boolean;
}

export const isHistory = ({ purpose }: Errand): boolean =>
  purpose === 'backfill' || purpose === 'check' || purpose === 'repair';

export const lacksAll = ({ health }: Pick<Connection, 'health'>, methods: readonly string[]): boolean =>
  methods.every((method) => health.lacking.includes(method));

/** What speaks against an endpoint, weightiest first. */
function objections({ health, meter, role, label }: Connection, errand: Errand): number[] {
  const history = isHistory(errand);
  return [
    errand.methods !== undefined && lacksAll({ health }, errand.methods),
    meter.passedBy(1) !== undefined,
    health.isDown,
    history && health.pruned !== null,
    history && health.distrusted !== null,
    // Where all have failed, the one whose rest ends first.
    health.out?.until ?? 0,
    label === errand.avoid,
    history ? role !== 'archive' : ['head', 'any', 'archive'].indexOf(role),
  ].map(Number);
}

/** The endpoints that may do a piece of work, the best first. Equals stay in the operator's order. */
export function inOrderOfChoice(all: readonly Connection[], errand: Errand): Connection[] {
  const keepers = all.filter(({ role }) => role !== 'head');
  return (isHistory(errand) && keepers.length > 0 ? keepers : all)
    .map((connection) => ({ connection, against: objections(connection, errand) }))
    .sort((a, b) => a.against.map((weight, index) => weight - (b.against[index] ?? 0)).find(Boolean) ?? 0)
    .map(({ connection }) => connection);
}

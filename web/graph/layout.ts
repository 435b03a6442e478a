import { sumOf } from '../../src/base/lists.ts';

export const NODE_SIZE = { width: 208, height: 60 };
const GAP = { x: 96, y: 28 };

export interface Point {
  x: number;
  y: number;
}

/** A sink may have the name of a source or a transform. */
export const nodeId = (name: string, isSink: boolean): string => `${isSink ? 'sink' : 'rows'}:${name}`;

export interface Link {
  from: string;
  to: string;
}

/**
 * The top left corner of each node. Data flows to the right, and a node stands level with its inputs where there is
 * room. A draft may have a cycle, or a link to a node that is not there.
 */
export function layOut(names: readonly string[], links: readonly Link[]): Map<string, Point> {
  const inputs = new Map(names.map((name): [string, string[]] => [name, []]));
  for (const { from, to } of links) if (inputs.has(from)) inputs.get(to)?.push(from);

  const depths = new Map<string, number>();
  function depthOf(name: string): number {
    if (!depths.has(name)) {
      depths.set(name, 0);
      depths.set(name, Math.max(-1, ...(inputs.get(name) ?? []).map(depthOf)) + 1);
    }
    return depths.get(name) as number;
  }
  const columns: string[][] = [];
  for (const name of names) columns[depthOf(name)] = [...(columns[depthOf(name)] ?? []), name];

  const places = new Map<string, Point>();
  const pitch = NODE_SIZE.height + GAP.y;
  const mean = (values: number[]) => sumOf(values, Number) / (values.length || 1);
  for (const [depth, column] of columns.filter(Boolean).entries()) {
    const wishes = column
      .map((name) => ({ name, y: mean((inputs.get(name) ?? []).flatMap((from) => places.get(from)?.y ?? [])) }))
      .sort((a, b) => a.y - b.y);
    const tops: number[] = [];
    for (const { y } of wishes) tops.push(Math.max(y, (tops.at(-1) ?? -Infinity) + pitch));
    const drift = mean(tops) - mean(wishes.map(({ y }) => y));
    for (const [row, { name }] of wishes.entries())
      places.set(name, { x: depth * (NODE_SIZE.width + GAP.x), y: (tops[row] as number) - drift });
  }
  const top = Math.min(...[...places.values()].map(({ y }) => y));
  return new Map([...places].map(([name, { x, y }]) => [name, { x, y: Math.round(y - top) }]));
}

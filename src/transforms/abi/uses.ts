import type { Definition } from '../../definition/definition.ts';
import type { Problem } from '../../definition/problem.ts';
import type { Engine } from '../../engine/engine.ts';
import { ABI_FUNCTIONS } from '../functions/decoding.ts';
import { Refusal } from '../refusal.ts';
import { parseCondition, parseQuery } from '../syntax/syntax.ts';
import { argumentsOf, childrenOf, type Expression, expressionsIn, isCallOf, type Located } from '../syntax/tree.ts';

/** A URL or a path at which a definition looks for an ABI, and the place where it says so. */
export interface AbiUse {
  location: string;
  path: Problem['path'];
  text: string;
  at?: Located;
}

export const isUrl = (location: string): boolean => /^\s*https?:\/\//i.test(location);

/** A source's `abi` is the ABI itself if it is JSON, or begins as a signature does. */
export const isInline = (abi: string): boolean => /^\s*([[{]|(event|function|struct) .*[({]|\w+\()/.test(abi);

function fetchedIn(node: Expression): { location: string; at: Located }[] {
  const [first] = isCallOf(node, ...ABI_FUNCTIONS) ? argumentsOf(node) : [];
  return first?.class === 'CONSTANT'
    ? [{ location: first.literal.text, at: first }]
    : childrenOf(node).flatMap(fetchedIn);
}

/** SQL that cannot be read is left for the planner to report. */
async function usesIn(
  text: string | null,
  path: Problem['path'],
  parse: (sql: string) => Promise<object>,
): Promise<AbiUse[]> {
  if (!text || !/fetch_abi/i.test(text)) return [];
  const tree = await parse(text).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error;
  });
  return expressionsIn(tree)
    .flatMap(fetchedIn)
    .map((found) => ({ ...found, path, text }));
}

export async function abiUsesOf({ sources, transforms }: Definition, engine: Engine): Promise<AbiUse[]> {
  const uses: AbiUse[] = [];
  for (const { name, filter, event } of sources) {
    if (event?.abi && !isInline(event.abi))
      uses.push({ location: event.abi, path: ['sources', name, 'abi'], text: '' });
    uses.push(...(await usesIn(filter, ['sources', name, 'filter'], (sql) => parseCondition(engine, sql))));
  }
  for (const transform of transforms) {
    const sql = 'sql' in transform ? transform.sql : null;
    uses.push(...(await usesIn(sql, ['transforms', transform.name, 'sql'], (text) => parseQuery(engine, text))));
  }
  return uses;
}

import { stat } from 'node:fs/promises';
import pLimit from 'p-limit';
import { messageOf } from '../base/errors.ts';
import type { Spool } from '../base/files.ts';
import { clamp } from '../base/lists.ts';
import type { Endpoint } from '../chain/endpoints/endpoint.ts';
import type { ChainView } from '../chain/heads.ts';
import type { Prover } from '../chain/proof/prover.ts';
import type { Engine } from '../engine/engine.ts';
import { readParquet, writeParquet } from '../engine/parquet.ts';
import type { Draft } from './lake.ts';
import { weightOf } from './segment.ts';
import { selectFromJson, selectLowercase, selectMisfit, type TableName } from './tables.ts';

/** An endpoint, and what its answers are held against. */
export interface Asking {
  endpoint: Endpoint;
  view: ChainView;
  prover: Prover;
  /** Hears about how many logs a range holds, which is known some round trips before the range can be trusted. */
  onDownloaded?(blocks: number, rows: number): void;
}

/** What one fetch works with. */
export interface Fetching extends Asking {
  engine: Engine;
  /** Gives an unused path for a temporary file. */
  draft(): string;
  spool: Spool;
}

/** One fewer than an engine runs, so that new blocks and rows on their way to a sink do not wait for those read ahead. */
const CONVERSIONS_AT_ONCE = 2;

/** The same engine, on which only a few statements write at once. A look at what one wrote waits for no other. */
export function forConversions(engine: Engine): Engine {
  const inTurn = pLimit(CONVERSIONS_AT_ONCE);
  return { ...engine, run: (sql) => inTurn(() => engine.run(sql)) };
}

/** DuckDB sizes its buffers by the largest object that it allows, so the least that it takes is tried first. */
const OBJECT_BYTES = { usual: 2 ** 24, max: 2 ** 28 };

/** Turns a file of a node's objects, one a line, into Parquet. One value that does not fit fails it whole. */
export async function convert(
  { endpoint, engine, draft }: Fetching,
  table: TableName,
  json: string,
  place: string,
  isKnownToFit = false,
): Promise<Pick<Draft, 'path' | 'rows' | 'weight'>> {
  const path = draft();
  const { size } = await stat(json);
  if (size === 0) return { path, rows: 0, weight: 0 };
  const write = (objectBytes: number): Promise<number> =>
    writeParquet(engine, selectFromJson(table, json, objectBytes), path);
  const rows = await write(OBJECT_BYTES.usual)
    .catch((error: unknown) => {
      if (!messageOf(error).includes('maximum_object_size')) throw error;
      return write(clamp(size, OBJECT_BYTES.usual, OBJECT_BYTES.max));
    })
    .catch((error: unknown) => {
      const [said = ''] = messageOf(error).replaceAll(json, 'reply').split('\n');
      if (!/^(Conversion|Invalid Input) Error/.test(said)) throw error;
      endpoint.learned.needsParsing ||= said.includes('JSON');
      throw endpoint.fault('garbled', place, `the ${table} do not fit the schema: ${said}`);
    });
  const weight = weightOf(rows, size);
  if (rows === 0 || isKnownToFit || !(await misfitIn(engine, table, path))) return { path, rows, weight };
  // Few nodes write checksummed addresses, so letter case is seen to only once a value has failed.
  const lowered = draft();
  await writeParquet(engine, selectLowercase(table, readParquet([path])), lowered);
  const misfit = await misfitIn(engine, table, lowered);
  if (misfit) throw endpoint.fault('garbled', place, `${table}.${misfit} is malformed`);
  return { path: lowered, rows, weight };
}

async function misfitIn(engine: Engine, table: TableName, path: string): Promise<string | undefined> {
  return (await engine.all<{ name: string | null }>(selectMisfit(table, readParquet([path]))))[0]?.name ?? undefined;
}

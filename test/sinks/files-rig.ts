// Reads a sink's files as a user would, with none of the sink's own code.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { GetObjectCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import { afterAll, beforeAll } from 'vitest';
import { openEngine } from '../../src/engine/engine.ts';
import { quoteText } from '../../src/engine/quote.ts';
import { BUCKET } from '../support/minio.ts';

export const dataFiles = (folder) =>
  existsSync(folder)
    ? readdirSync(folder, { recursive: true })
        .filter((name) => /\.(parquet|csv)$/.test(name))
        .sort()
    : [];

function readCsv(path) {
  const lines = [[]];
  for (const [, quoted, bare, end] of readFileSync(path, 'utf8').matchAll(
    /(?:"([^"]*(?:""[^"]*)*)"|([^,\n]*))([,\n])/g,
  )) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? (bare || null));
    if (end === '\n') lines.push([]);
  }
  return lines.slice(1, -1).map((values) => Object.fromEntries(values.map((value, at) => [lines[0][at], value])));
}

export function useFiles() {
  const root = mkdtempSync(join(tmpdir(), 'chainmirror-files-'));
  let engine = null;
  beforeAll(async () => {
    engine = await openEngine({ folders: [root] });
  });
  afterAll(() => {
    engine.close();
    rmSync(root, { recursive: true });
  });

  /** Each value as text, a list or struct as JSON, and a partition's value as DuckDB reads it from the path. */
  async function rowsIn(folder, partitions = []) {
    const paths = dataFiles(folder).map((name) => join(folder, name));
    if (paths.length === 0 || paths[0].endsWith('.csv')) return paths.flatMap(readCsv);
    const files = `read_parquet([${paths.map(quoteText)}], union_by_name = true,
      hive_partitioning = ${partitions.length > 0}, hive_types_autocast = false)`;
    const columns = (await engine.describe(`FROM ${files}`)).map(({ name, type }, at) => {
      const text = /STRUCT|\[\]/.test(`${type}`)
        ? `to_json(#${at + 1})`
        : `${type}` === 'BLOB'
          ? `hex(#${at + 1})`
          : `#${at + 1}`;
      return { name, text: `${text}::VARCHAR` };
    });
    // As bytes, since the driver would drop a byte order mark.
    const rows = await engine.all(`SELECT [${columns.map(({ text }) => `encode(${text})`)}] AS texts FROM ${files}`);
    return rows.map(({ texts }) =>
      Object.fromEntries(columns.map(({ name }, at) => [name, texts[at] && Buffer.from(texts[at]).toString()])),
    );
  }

  /** Copies a prefix of the bucket to a new folder. */
  async function download({ client }, Prefix) {
    const folder = mkdtempSync(join(root, 'bucket-'));
    const { Contents = [] } = await client.send(new ListObjectsV2Command({ Bucket: BUCKET, Prefix }));
    for (const { Key } of Contents.filter((one) => !one.Key.includes('/_chainmirror/'))) {
      const { Body } = await client.send(new GetObjectCommand({ Bucket: BUCKET, Key }));
      const path = join(folder, Key.slice(Prefix.length));
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, await Body.transformToByteArray());
    }
    return folder;
  }

  return { root, rowsIn, download, all: (sql) => engine.all(sql) };
}
